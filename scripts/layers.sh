#!/bin/sh
# Prints the folders of user/, each after all that it includes. Fails if the includes form a circle.
set -eu
cd "$(dirname "$0")/../user"

grep -r '^#include "[a-z]*/' -- */ | sed -E 's|^([a-z]+)/.*#include "([a-z]+)/.*|\2 \1|' | tsort
