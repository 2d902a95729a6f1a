#!/usr/bin/env bash
set -euo pipefail

mka run realm --set size=4 --set step=month --steps 40 --record realm.mkr
mka commands realm.mkr | split --lines=4 - realm-
mka run trade --steps 10 --record trade.mkr
{ echo '# trade'; mka commands trade.mkr; } >trade.jsonl
rm realm.mkr trade.mkr
for pair in f32:-1.5e3 'f64:"0x7ff8000000000001"' fixed:0.25 'date:"1444-11-11"' id:null i8:-128 'i8s:[1,-2]'; do
  printf '\xef\xbb\xbf# note\r\n{"step":1,"command":"%s","fields":{"value":%s}}\r\n' \
    "${pair%%:*}" "${pair#*:}" >"${pair%%:*}.jsonl"
done
