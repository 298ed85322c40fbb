# A small synthetic herd, from recordings to verified firmware and a time budget. Run it with bash, in an empty folder.
set -eu
aar-host doctor
aar-data simulate "a herd.csv" --animals 3 --minutes 10
aar-deploy --data "a herd.csv" --board nrf52840dk --minutes 0.01 --epochs 2 --jobs 1 --name smoke
aar-firmware build --model smoke --board nucleo-f429zi
aar-host bench --model smoke --board nucleo-h743zi --windows 20
aar-host predict --model smoke --data "a herd.csv"
