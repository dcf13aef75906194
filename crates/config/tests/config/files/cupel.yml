models: [one, two]
eval_set: sets/mine.json
image_filename: picture.png
output_dir: ./results
temperature: 0
max_tokens: 16384
thinking: null
generation_model: ""
judge: {model: "", api_url: "", api_key_env: ""}
providers:
- name: near
  api_url: http://localhost:1/v1/chat/completions
  api_key_env: ""
  models: [m]
