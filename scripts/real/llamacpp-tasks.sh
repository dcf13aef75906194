# shellcheck shell=bash
# slow: The demo's three tasks, on llama.cpp with SmolLM2-1.7B

serve llamacpp 1.7B
check_tasks
