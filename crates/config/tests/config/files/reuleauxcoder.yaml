modes: {active: coder, profiles: {own: {description: d, tools: ["*"], prompt_append: p}}}
sandbox: {network: false, writable: [/tmp], hide: [], expose: []}
hooks: {Stop: [{command: "true"}]}
approval:
  rules: [{tool_name: shell, action: deny}]
  default_mode: require_approval
  reviewer: user
  auto_review_model_profile: main
  auto_review_policy: ""
  auto_review_timeout_seconds: 15
app: &model
  model: m
  api_key: k
  provider: openai-compatible
  request_mode: null
  base_url: http://localhost:1
  max_tokens: 4096
  temperature: 0
  max_context_tokens: 128000
  support_modal: [text, image]
  responses: {state: local, cache: {mode: implicit}}
  preserve_reasoning_content: true
  backfill_reasoning_content_for_tool_calls: false
  reasoning_effort: high
  thinking_enabled: true
  reasoning_replay_mode: none
  reasoning_replay_placeholder: "[none]"
models:
  active: main
  active_sub: main
  profiles:
    main:
      <<: *model
      reasoning_effort_values: {high: 3}
      reasoning_effort_param: effort
      context: {auto_snip: true, auto_summarize: true, auto_collapse: false}
context: {auto_snip: true, auto_summarize: true, auto_collapse: true, image_retention: user_turn,
  snip_keep_recent_tools: 2, snip_threshold_chars: 1500, snip_min_lines: 6, summarize_keep_recent_turns: 5,
  token_fudge_factor: 1.1, reserved_output_tokens: 8192, fixed_prompt_tokens: 0, tool_schema_tokens: 0,
  safety_margin_tokens: 2048, auto_compact: true, threshold_ratio: 0.8, retain_ratio: 0.16,
  summary_max_tokens: 8192, compaction_retries: 1, max_overflow_retries: 1}
ui: {verbosity: compact, tool_output: summary, max_preview_lines: 20, max_preview_chars: 1200,
  show_tool_args: true, reasoning_display: indicator, notification_threshold: info}
tool_output: {max_chars: 12000, max_lines: 120, store_full_output: true, store_dir: outputs}
attachments:
  image: {max_edge_px: 2000, normal_max_bytes: 262144, detail_max_base64_bytes: 2097152,
    originals_cache_max_bytes: 1073741824, import_max_bytes: 67108864, max_pixels: 40000000}
skills: {enabled: true, scan_project: true, scan_user: true, disabled: []}
prompt: {system_append: ""}
mcp: {servers: {files: {command: serve, args: [], env: {}, cwd: null, enabled: true}}}
lsp: {enabled: true, poll_timeout_ms: 5000, edit_wait_timeout_ms: 1000, max_diagnostics: 20,
  max_injection_chars: 12000, max_message_chars: 1000, include_warnings: true, typescript_mode: auto,
  servers: {rust: {cmd: analyse, args: [], workspace_root: ., init_opts: {}}}}
web: {enabled: true, proxy: env, search_provider: auto, allow_private_networks: true}
shell: {rtk: off}
session: {auto_save: true, dir: sessions}
cli: {history_file: history}
goal: {default_token_budget: null}
remote_exec: {enabled: false, host_mode: false, relay_bind: "127.0.0.1:8765", bootstrap_access_secret: "",
  bootstrap_token_ttl_sec: 300, peer_token_ttl_sec: 3600, heartbeat_interval_sec: 10,
  heartbeat_timeout_sec: 30, default_tool_timeout_sec: 30, shell_timeout_sec: 120}
meta: {example: true}
