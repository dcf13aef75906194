import js from '@eslint/js';
import globals from 'globals';

const PARSES_HTML = ['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'setHTMLUnsafe', 'createContextualFragment'];

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ['error', 'always', { null: 'ignore' }],
      'max-lines': ['error', 300],
      'no-eval': 'error',
      'prefer-const': ['error', { destructuring: 'all' }],
      'no-restricted-properties': ['error', ...PARSES_HTML.map((property) => ({ property, message: 'Use h().' }))],
    },
  },
  { files: ['crates/**'], languageOptions: { globals: globals.browser } },
  { files: ['scripts/**'], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
