#!/usr/bin/env bash
set -euo pipefail

mka run minimal --set villages=3 --steps 5 --keyframes 2 --record minimal.mkr
mka run scale --set pops=300 --steps 3 --record scale.mkr
mka run realm --set size=2 --set step=month --steps 12 --keyframes 0 --record realm.mkr
mka run trade --steps 20 --keyframes 0 --record trade.mkr
head -c -40 minimal.mkr >unfinished.mkr
mka replay minimal.mkr --to 3 --save third.mks
mka patch third.mks --set villages.people:0=7 -o edited.mks
mka run minimal --load edited.mks --steps 2 --record later.mkr
mka join minimal.mkr later.mkr --allow-changes -o replaced.mkr
rm third.mks edited.mks later.mkr
