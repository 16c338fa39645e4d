#!/usr/bin/env bash
# Measures the kernels of a suite on this machine, and writes node.json beside the suite.
# Usage: calibrate.sh SUITE.json
set -euo pipefail

mapfile -t workloads < <(grep --only-matching --perl-regexp '"workloads": "\K[^"]+' "$1")
schedlab calibrate "${workloads[@]/#/--workload=}" --machine local -o "$(dirname "$1")/node.json"
