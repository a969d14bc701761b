#!/bin/bash
# Usage: bridge.sh ID
# Runs the tool that bridge.c asks for, with Linux's paths for Windows's. `cc` compiles for Windows.

folder=$WINEPREFIX/drive_c/windows/temp/bridge-$1
mapfile -d '' -t asked <"$folder/words"
words=()
for word in "${asked[@]}"; do
    case $word in
    [A-Z]:[/\\]*) drive=${word:0:2} && word=$WINEPREFIX/dosdevices/${drive,}${word:2} ;;&
    *\\*.c | [A-Z]:[/\\]* | /*) word=${word//\\//} ;;
    -ldl | -fPIC) continue ;;
    esac
    words+=("$word")
done
tools=$(dirname "$0")/../../target/windows/tools
case ${words[0]} in
cc) words=(x86_64-w64-mingw32-gcc-posix -static -isystem "$tools/include" -L "$tools" "${words[@]:1}") ;;
objdump) words[0]=x86_64-w64-mingw32-objdump ;;
esac
"${words[@]}" <"$folder/input" >"$folder/output" 2>"$folder/errors"
echo $? >"$folder/words"
rm "$folder/input"
mv "$folder/words" "$folder/status"
