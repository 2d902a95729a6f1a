# shellcheck shell=bash
for type in 0 3 4 7; do
  for method in 0 1 2 3 4 5; do
    # As an encoding, the start is a packed group of 1,024 three-bit numbers.
    {
      printf '%b' "\\x0$type\\x0$method\\xff\\x03\\x00\\x03"
      seq 1000 1300 | tr -d '\n'
    } >"long-$type-$method"
  done
done
# 100 bytes that are all 7 but for a 9 in row 5, and the same as differences.
printf '\x00\x01\x63\x00\x01\x07\x01\x00\x05\x00\x00\x09' >sparse
printf '\x00\x01\x63\x00\x03\x07\x01\x00\x05\x00\x00\x09\x01' >differences
{
  printf '\x00\x01\xff\x03\x00\x01\x00'
  seq 100 227 | cut -c3 | tr -d '\n'
} >full-group
