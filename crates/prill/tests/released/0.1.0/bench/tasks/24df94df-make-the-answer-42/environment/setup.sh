set -e

