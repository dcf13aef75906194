# shellcheck shell=bash
# slow: The demo's three tasks, on Ollama with SmolLM2-1.7B

serve ollama 1.7B
check_tasks
