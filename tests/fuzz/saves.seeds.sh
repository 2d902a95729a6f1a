# shellcheck shell=bash
mka run minimal --set villages=40 --steps 3 --save minimal.mks
mka run scale --set pops=1100 --steps 40 --save scale.mks
mka run realm --set size=4 --set step=month --steps 240 --save realm.mks
mka run trade --steps 60 --save trade.mks
mka run trade --set release=1 --steps 60 --save trade-release1.mks
mka migrate realm.mks --compact -o compact.mks
head -c 9000 realm.mks >cut.mks
cat cut.mks minimal.mks realm.mks >joined.mks
LC_ALL=C sed 's/$/\r/' minimal.mks >crlf.mks
