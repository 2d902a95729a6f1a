# shellcheck shell=bash
# One seed for each combination of options, with one edit of a message.

for choices in {0..31} 192 193 224; do
  printf '%b\x05\x02\x28\x00\x01' "\\x$(printf %02x "$choices")" >"choices-$choices"
done
