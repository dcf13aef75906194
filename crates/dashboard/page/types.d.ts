// What the server sends. These mirror the Rust types of the same names.

type Maybe<T> = T | null;

export interface Interval {
  mean: number;
  low: number;
  high: number;
  n: number;
}
export interface PromptHeading {
  id: number;
  title: string;
  category: string;
}
export interface ModelChoice {
  model: string;
  provider?: string;
  api_url?: string;
}

/** What a run and a row of the leaderboard have in common. */
export interface Figures {
  model: string;
  label: string;
  api_url: string;
  machine: Maybe<string>;
  set_name: Maybe<string>;
  is_local: boolean;
  is_example: boolean;
  is_self_judged: boolean;
  judges: string[];
  temperature: Maybe<number>;
  score: Maybe<Interval>;
  cases: number;
  scored: number;
  errors: number;
  truncated: number;
  skipped: number;
  points: number;
  max_points: number;
  prompt_tokens: number;
  completion_tokens: number;
  tokens_per_second: Maybe<number>;
  first_token_seconds: Maybe<number>;
  seconds_per_case: Maybe<number>;
  cost_usd: Maybe<number>;
  judge_agreement: Maybe<number>;
}
export interface RunSummary extends Figures {
  id: string;
  timestamp: string;
  tags: string[];
  is_muted: boolean;
  is_running: boolean;
  is_resumable: boolean;
}
export interface RunList {
  runs: RunSummary[];
  warnings: string[];
}
export interface Row extends Figures {
  rank: Maybe<number>;
  is_tied: boolean;
  runs: string[];
  categories: Record<string, Interval>;
}
export interface Group {
  key: string;
  title: string;
  is_example: boolean;
  categories: string[];
  rows: Row[];
}
export interface Leaderboard {
  groups: Group[];
  warnings: string[];
}
export interface Comparison {
  verdict: string;
  warnings: string[];
}

export interface Line {
  role: string;
  content: string;
}
export interface Turn {
  messages?: Line[];
  inject_after?: Line[];
}
export interface Criterion {
  id: string;
  type: string;
  weight?: number;
  check: string;
}
export type Level = '0' | '1' | '2' | '3';
export type Rubric = { context?: string; criteria?: Criterion[] } & Partial<Record<Level, string>>;
export interface Prompt {
  id?: number;
  title: string;
  category: string;
  difficulty?: string;
  system?: string;
  prompt?: string;
  turns?: Turn[];
  images?: string[];
  tools?: object[];
  checks?: Record<string, unknown>[];
  rubric?: Rubric;
}
export interface PromptSet {
  name: string;
  description: string;
  path: Maybe<string>;
  is_editable: boolean;
  warnings: string[];
  prompts: (Prompt & PromptHeading)[];
}

export type Status = 'answered' | 'truncated' | 'error' | 'skipped';
export interface CriterionResult {
  id: string;
  met: boolean;
  quote: string;
  is_quote_missing?: boolean;
}
export interface Judgment {
  judge_model: string;
  score: Maybe<number>;
  reason: string;
  criteria_results?: CriterionResult[];
}
export interface Case extends PromptHeading {
  status: Status;
  prompt?: string;
  turns?: Turn[];
  response: string;
  responses?: string[];
  thinking: string;
  tool_calls?: { name: string; arguments?: unknown }[];
  error?: string;
  reason?: string;
  elapsed_seconds?: number;
  tokens_per_second?: number;
  completion_tokens?: number;
  cost_usd?: number;
  checks?: { kind: string; passed: boolean; detail: string }[];
  score: Maybe<number>;
  judge_reason: string;
  judge_model?: string;
  judgments?: Judgment[];
  judge_errors?: { judge_model: string; error: string }[];
  criteria_results?: CriterionResult[];
}
export interface Run {
  model: string;
  results: Case[];
}

export interface ModelInfo {
  id: string;
  context_window: Maybe<number>;
  price: Maybe<{ input: number; output: number }>;
}
export interface Offer {
  title: string;
  provider: string;
  url: Maybe<string>;
  is_discovered: boolean;
  models: ModelInfo[];
  note: Maybe<string>;
}
export interface Provider {
  name: string;
  title: string;
  url: Maybe<string>;
  default_model: Maybe<string>;
  key_found_in: Maybe<string>;
  needs_key: boolean;
  is_local: boolean;
  is_set_up: boolean;
  takes_url: boolean;
  is_removable: boolean;
}
export interface Defaults {
  judge: Maybe<string>;
  generation_model: Maybe<string>;
  temperature: Maybe<number>;
  max_tokens: Maybe<number>;
  concurrency: Maybe<number>;
}
export interface Settings {
  defaults: Defaults;
  models: string[];
  thinking: Maybe<number>;
  file: string;
  results: string;
  ignored: Maybe<string>;
}

export interface EstimateLine {
  model: string;
  is_judge: boolean;
  requests: number;
  usd: Maybe<number>;
  max_usd: Maybe<number>;
}
export interface Plan {
  id: string;
  warnings: string[];
  estimate: { lines: EstimateLine[]; summary: string };
}

type OfCase = { run: string; prompt_id: number };
export type Started = {
  type: 'started';
  runs: { id: string; label: string; to_ask: number[] }[];
  prompts: PromptHeading[];
};
export type Finished = {
  type: 'finished';
  runs: string[];
  ending: 'complete' | 'cancelled' | 'capped';
  failures: number;
  spent_usd: number;
};
export type CaseEvent =
  | ({ type: 'asking' | 'judging' } & OfCase)
  | ({ type: 'answered'; status: Status; score: Maybe<number>; error: Maybe<string> } & OfCase)
  | ({ type: 'judged'; score: Maybe<number>; error: Maybe<string> } & OfCase);
export type JobEvent = Started | Finished | CaseEvent | { type: 'warming_up'; model: string };
/** What a job of any kind may send. */
export type Aside = { type: 'notice'; message: string } | { type: 'failed'; error: string };

export interface Task {
  name: string;
  instruction: string;
  about: Maybe<{
    title: string;
    origin: string;
    date: string;
    instruction_by: string;
    setup: string;
    test: string;
    fail_to_pass: number;
    pass_to_pass: number;
    by_exit_code: boolean;
  }>;
}
export interface TaskList {
  folder: string;
  tasks: Task[];
  warnings: string[];
}
export interface Decision {
  commit: string;
  subject: string;
  task: Maybe<string>;
  label: Maybe<string>;
  detail: string;
}
export interface Funnel {
  commits: number;
  candidates: number;
  dropped: { label: string; count: number }[];
  cost_usd: number;
  ending: Finished['ending'];
}
export type MineEvent =
  | { type: 'started'; commits: number }
  | { type: 'commands'; setup: string; test: string }
  | { type: 'working'; commit: string; subject: string; step: string }
  | ({ type: 'decided' } & Decision)
  | ({ type: 'finished' } & Funnel);

export interface Known {
  name: string;
  kind: 'settings' | 'preset' | 'built_in';
  is_installed: boolean;
}
export interface TrialPlan {
  id: string;
  warnings: string[];
  estimate: { summary: string; missing: number };
}
export type Outcome = 'pass' | 'fail' | 'timeout' | 'error';
export interface TrialResult {
  id: string;
  spec: {
    task: { name: string };
    contender: { name: string; model?: Maybe<{ provider: string; id: string }> };
    attempt: number;
  };
  outcome: Outcome;
  reason?: Maybe<string>;
  seconds: number;
  cost_usd: Maybe<number>;
  usage: { input_tokens: number; output_tokens: number };
  requests: number;
  seals: Record<string, boolean>;
}
export interface TrialCell {
  id: string;
  task: string;
  contender: string;
  attempt: number;
}
export type TrialEvent =
  | { type: 'started'; trials: TrialCell[]; done: number }
  | { type: 'phase'; id: string; phase: string }
  | { type: 'trial'; result: TrialResult }
  | { type: 'finished'; ending: Finished['ending']; missing: number; spent_usd: number };
export interface Step {
  source: string;
  message: string;
  thinking: string;
  calls: { name: string; arguments_text: string; result: Maybe<string> }[];
}
export interface TrialDetail {
  result: TrialResult;
  transcript: Step[];
  diff: Maybe<string>;
  test_output: Maybe<string>;
  agent_output: Maybe<string>;
  warnings: string[];
}

export interface Standing {
  key: string;
  label: string;
  kind: 'prill' | 'rival' | 'control';
  model: Maybe<string>;
  rank: Maybe<number>;
  is_tied: boolean;
  solved: Maybe<Interval>;
  trials: number;
  scored: number;
  timeouts: number;
  errors: number;
  unsealed: number;
  usd_per_solve: Maybe<number>;
  seconds_per_solve: Maybe<number>;
  is_price_known: boolean;
  versus_best: Maybe<{ difference: Interval; wins: number; losses: number; is_tie: boolean }>;
}
export interface Attempt {
  id: string;
  attempt: number;
  outcome: Outcome;
  is_sealed: boolean;
}
export interface TaskRow {
  name: string;
  cells: Attempt[][];
}
export interface Pick {
  verdict: 'settled' | 'unsettled' | 'too_few_contenders' | 'too_few_tasks' | 'nothing_solved';
  chosen: Maybe<Standing>;
  headline: string;
  reasons: string[];
  warnings: string[];
}
export interface Standings {
  contenders: Standing[];
  tasks: TaskRow[];
  warnings: string[];
  pick: Pick;
}
export interface Adopted {
  file: string;
  changes: string[];
  is_in_effect: boolean;
  warnings: string[];
}
