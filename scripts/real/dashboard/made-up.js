// Made-up result files, for when the page must be full.

const CATEGORIES = ['coding', 'reasoning', 'maths', 'tool_use', 'extraction', 'writing'];

/**
 * Writes one run for each of `count` models, on the same prompts and with the same judge.
 * @param {(path: string, content: unknown) => void} write
 * @param {number} count
 */
export function writeRuns(write, count, prompts = 30) {
  let seed = 7;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  for (let number = 1; number <= count; number++) {
    const [skill, pace] = [0.92 - (0.7 * (number - 1)) / count, 20 + random() * 160];
    const results = Array.from({ length: prompts }, (_, index) => ({
      id: index + 1,
      title: `Prompt ${index + 1}`,
      category: CATEGORIES[index % CATEGORIES.length],
      prompt: `Question ${index + 1}?`,
      response: 'A made-up answer of a usual length. '.repeat(30),
      elapsed_seconds: 0.4 + 270 / pace,
      first_token_seconds: 0.2 + random(),
      tokens_per_second: pace,
      completion_tokens: 270,
      cost_usd: skill ** 3 * 0.01 * random(),
      score: random() < 0.01 ? null : [0, 1, 2].filter(() => random() < skill).length,
      judge_reason: 'A made-up reason.',
      judge_model: 'made-up-1',
    }));
    const [model, timestamp] = [`made-up-${number}`, '20200102_030405'];
    const run = { model, timestamp, api_url: 'https://example.test/v1', eval_set: 'made up', judge: 'made-up-1' };
    write(`eval-results/eval_${model}_${timestamp}.json`, { ...run, results });
  }
}

/**
 * Writes a set that the scripted model `slow` does not answer until its gate is open.
 * @param {(path: string, content: unknown) => void} write
 * @param {number} count
 */
export function writeSet(write, count) {
  const prompts = Array.from({ length: count }, (_, index) => ({
    title: `Prompt ${index + 1}`,
    category: CATEGORIES[index % CATEGORIES.length],
    prompt: `Why is counter ${index + 1} wrong?`,
    checks: [{ exact: '4' }],
  }));
  write('eval-sets/eval-set.json', { name: 'long', prompts });
}
