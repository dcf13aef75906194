// One provider's URL and key: list its models, test it, save it.

import { ask } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { UNKNOWN, amount, count, dollars } from '../lib/format.js';
import { table } from '../lib/table.js';
import { action, dialog, field, form, notice, outcomeBox, suggesting, toast, waiting } from '../lib/widgets.js';

/** @import { Column } from '../lib/table.js' */
/** @import { ModelInfo, Provider } from '../types.js' */

/** @type {Column<ModelInfo>[]} */
const COLUMNS = [
  { title: 'Model', namesRow: true, sortBy: ({ id }) => id, cell: ({ id }) => id },
  {
    title: 'Window',
    look: 'number',
    highFirst: true,
    sortBy: (model) => model.context_window,
    cell: (model) => amount(model.context_window),
  },
  {
    title: 'A million in',
    look: 'number',
    sortBy: ({ price }) => price?.input,
    cell: ({ price }) => dollars(price?.input),
  },
  {
    title: 'A million out',
    look: 'number',
    sortBy: ({ price }) => price?.output,
    cell: ({ price }) => dollars(price?.output),
  },
];

/**
 * @param {Provider | undefined} provider None for a new custom endpoint.
 * @param {Provider[]} known
 * @param {() => void} onSaved
 */
export function editConnection(provider, known, onSaved) {
  const name = h('input', { value: provider?.name, required: true, placeholder: 'my-server', autofocus: !provider });
  const takesUrl = provider?.takes_url ?? true;
  const example = provider?.is_local ? 'Blank: look for it on this machine' : 'https://example.com/v1';
  const url = h('input', {
    value: provider?.url,
    readonly: !takesUrl,
    required: !provider,
    placeholder: takesUrl ? example : UNKNOWN,
  });
  const keeps = provider?.key_found_in && `Blank keeps the one in ${provider.key_found_in}`;
  const key = h('input', {
    type: 'password',
    autocomplete: 'off',
    placeholder: keeps ?? (provider?.needs_key ? '' : 'If it needs one'),
    autofocus: Boolean(provider),
  });
  const model = suggesting({ placeholder: provider?.default_model ?? 'Any that it has' });
  const outcome = outcomeBox();

  function typed() {
    const isTaken = !provider && known.some((other) => other.name.toLowerCase() === name.value.trim().toLowerCase());
    if (isTaken) throw new Error(`There is a provider called ${name.value} already; choose another name.`);
    return { name: name.value, url: takesUrl ? url.value : null, key: key.value, model: model.input.value };
  }

  async function list() {
    fill(outcome, waiting('Asking for its models…'));
    /** @type {{ models: ModelInfo[], note: string | null }} */
    const { models, note } = await ask('POST', 'connection/models', typed());
    model.suggest(models.map(({ id }) => id));
    const { element } = table('Its models', COLUMNS, models);
    element.firstElementChild?.classList.add('tall');
    fill(outcome, note ? notice('warn', note) : notice('good', `It lists ${count(models.length, 'model')}.`), element);
  }

  async function test() {
    fill(outcome, waiting('Asking for one word…'));
    /** @type {{ model: string, context_window: number, notices: string[] }} */
    const { model, context_window, notices } = await ask('POST', 'connection/test', typed());
    const success = notice('good', `${model} answers; its window is ${count(context_window, 'token')}.`);
    fill(
      outcome,
      success,
      notices.map((text) => notice('warn', text)),
    );
  }

  dialog(provider?.title ?? 'Custom endpoint', 'wide', (close) => {
    const work = async () => {
      if (provider?.needs_key && !provider.key_found_in && !key.value.trim()) throw new Error('Paste its key first.');
      await ask('POST', 'providers', typed());
      close();
      toast('Saved.');
      onSaved();
    };
    return form(
      {
        submit: 'Save',
        work,
        outcome,
        others: [action('List models', '', list, outcome), action('Test', '', test, outcome)],
      },
      !provider && field('Name', name),
      field(
        'URL',
        url,
        takesUrl && provider?.key_found_in
          ? 'A stored key is never sent to a new URL, so type it again if you change this.'
          : undefined,
      ),
      field('Key', key, 'It is kept in prill’s credentials file, and never sent back to this page.'),
      field('Model to test', model.input, 'The test asks it for one word.'),
      model.list,
    );
  });
}
