#!/usr/bin/env bash
set -euo pipefail

for module in "$MKA_SOURCE"/corpus/mods/*/*.{wasm,wat}; do
  { cat "${module%/*}/mod.json" && printf '\0' && cat "$module"; } >"${module##*/}.seed"
done
