#!/usr/bin/env bash
set -euo pipefail

# A zero, the count, then each command's player, sequence, kind, heads and contents.
printf '\0\x01\x01\0\x01\x03\x02\x08go\x01\0\0\0\x02\0\0\0' >extend
printf '\0\x01\0\0\0\x02\x04\x06\x01\x01\x01\x01\x01\x02\x08\x08\0hi\x03\0\0\0sixsixn\x01\x01escortidtheWages' >march
