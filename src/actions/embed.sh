#!/bin/sh
# Prints C source that holds each NAME.sh among the arguments as the string NAME_sh.
set -eu
for file; do
    echo "const char $(basename "$file" .sh)_sh[] = {"
    od -An -v -to1 "$file" | sed "s/ \\([0-7]\\{3\\}\\)/'\\\\\\1',/g"
    echo "0 };"
done
