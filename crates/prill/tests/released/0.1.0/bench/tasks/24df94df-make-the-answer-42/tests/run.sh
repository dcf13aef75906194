export NO_COLOR=1 CI=true
sh tests/answer.sh
