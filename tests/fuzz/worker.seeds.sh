# shellcheck shell=bash
# The requests to one worker, and the responses of the four workers of one bisect.

mka run faults --set fault=wall_clock --steps 10 --record game.mkr >/dev/null
cat >tap <<'END'
name=$1$(ls ./responses-"$1"* 2>/dev/null | wc -l)
tee "requests-$name" | mka serve | tee "responses-$name"
END
mka bisect game.mkr --a 'sh tap a' --b 'sh tap b' --html page >/dev/null || true
cat responses-a0 responses-b0 responses-a1 responses-b1 >responses
rm game.mkr tap page responses-* requests-b*
