// Providers and their keys, and the bench's defaults.

import { ask } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { badge, card, confirm, field, form, heading, select, toast } from '../lib/widgets.js';
import { editConnection } from '../parts/connection.js';
import { ignoredFile } from '../parts/ignored.js';
import { fetchOffers, modelField } from '../parts/models.js';

/** @import { Visit } from '../main.js' */
/** @import { Defaults, Provider, Settings } from '../types.js' */

const PRESETS = ['anthropic', 'openai', 'openrouter', 'google', 'ollama', 'lmstudio', 'llamacpp', 'omlx'];

/** @param {Visit} visit */
export async function show({ signal, reload }) {
  /** @type {[Provider[], Settings]} */
  const [providers, settings] = await Promise.all([ask('GET', 'providers'), ask('GET', 'settings')]);
  const own = providers.filter((provider) => provider.is_set_up || provider.is_removable);
  const open = (/** @type {Provider | undefined} */ provider) => editConnection(provider, providers, reload);
  const none = h('p.muted', {}, 'None yet. Servers on this machine are found without any setting up.');
  const place = (/** @type {string} */ name, /** @type {string} */ path) =>
    h('div', {}, h('dt.caption', {}, name), h('dd', {}, h('code', {}, path)));
  return [
    heading('h1', 'Settings', 'The bench and the agent share their providers and keys.'),
    ignoredFile(settings),
    h(
      'div.aside',
      {},
      h(
        'div.stack',
        {},
        card(
          h('h2', {}, 'Your providers'),
          own.length > 0
            ? h(
                'div',
                {},
                own.map((it) => line(it, open, reload)),
              )
            : none,
        ),
        card(
          h('h2', {}, 'Add a provider'),
          adding(
            providers.filter((it) => !own.includes(it)),
            open,
          ),
        ),
        card(
          h('h2', {}, 'Files'),
          h('dl.stack.tight', {}, place('Settings', settings.file), place('Results', settings.results)),
        ),
      ),
      card(defaultsForm(settings.defaults, signal)),
    ),
  ];
}

/**
 * @param {Provider} provider
 * @param {(provider: Provider) => void} open
 * @param {() => void} reload
 */
function line(provider, open, reload) {
  const { name, title, url, key_found_in, needs_key, is_removable } = provider;
  const key = key_found_in ? badge(`key in ${key_found_in}`, 'good') : badge('no key', needs_key ? 'warn' : '');
  const work = () => ask('DELETE', `providers/${encodeURIComponent(name)}`).then(reload);
  const remove = () =>
    confirm(`Remove ${title}?`, 'Its saved URL, key and settings are forgotten, by the agent too.', 'Remove it', work);
  return h(
    'div.spread.provider',
    { role: 'group', 'aria-label': title },
    h('div', {}, h('div.row', {}, h('h3', {}, title), key), h('p.muted.small', {}, url)),
    h(
      'div.row.close',
      {},
      is_removable && h('button.quiet.danger', { click: remove }, 'Remove'),
      h('button', { click: () => open(provider) }, 'Edit or test'),
    ),
  );
}

/**
 * @param {Provider[]} unused
 * @param {(provider?: Provider) => void} open
 */
function adding(unused, open) {
  const presets = PRESETS.flatMap((name) => unused.find((provider) => provider.name === name) ?? []);
  const others = unused
    .filter((provider) => !presets.includes(provider))
    .sort((one, other) => one.title.localeCompare(other.title));
  const picker = select(
    others.map(({ name, title }) => [name, title]),
    '',
    { 'aria-label': 'Another provider' },
  );
  const tile = (
    /** @type {string} */ title,
    /** @type {string} */ note,
    /** @type {Provider | undefined} */ provider,
  ) => h('button.preset', { click: () => open(provider) }, title, ' ', h('span.muted.small', {}, note));
  return [
    h(
      'div.tiles.narrow',
      {},
      presets.map((provider) => tile(provider.title, provider.is_local ? 'your own server' : 'cloud', provider)),
      tile('Custom endpoint', 'any compatible URL', undefined),
    ),
    h(
      'div.row',
      {},
      h('span.muted', {}, `Or one of ${others.length} more`),
      h('div.adder', {}, picker, h('button', { click: () => open(others[picker.selectedIndex]) }, 'Add')),
    ),
  ];
}

/**
 * @param {Defaults} defaults
 * @param {AbortSignal} signal
 */
function defaultsForm(defaults, signal) {
  const offers = fetchOffers(signal);
  const judge = modelField(offers, defaults.judge, 'None: checks only');
  const writer = modelField(offers, defaults.generation_model, 'The judge');
  const temperature = h('input', {
    type: 'number',
    min: 0,
    max: 2,
    step: 'any',
    value: defaults.temperature,
    placeholder: 'Model’s own',
  });
  const length = h('input', { type: 'number', min: 1, value: defaults.max_tokens, required: true });
  const concurrency = h('input', { type: 'number', min: 1, value: defaults.concurrency, placeholder: 'Automatic' });
  const numberIn = (/** @type {HTMLInputElement} */ input) => (input.value === '' ? null : input.valueAsNumber);
  const work = async () => {
    /** @type {Defaults} */
    const wanted = {
      judge: judge.input.value.trim() || null,
      generation_model: writer.input.value.trim() || null,
      temperature: numberIn(temperature),
      max_tokens: numberIn(length),
      concurrency: numberIn(concurrency),
    };
    await ask('PUT', 'settings', wanted);
    toast('The defaults are saved.');
  };
  return form(
    { submit: 'Save the defaults', work },
    h('h2', {}, 'Defaults'),
    field('Judge', judge.input, 'Choose a strong model that you are not also scoring.'),
    field('Model that drafts prompts', writer.input),
    h('div.fields', {}, field('Temperature', temperature), field('Most tokens', length)),
    field(
      'Requests at once',
      concurrency,
      'Local models take turns unless you set this, so that their speeds are true.',
    ),
    judge.list,
    writer.list,
  );
}
