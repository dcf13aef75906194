import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import typescript from 'typescript-eslint';

const PARSES_HTML = '/^(innerHTML|outerHTML|insertAdjacentHTML|setHTMLUnsafe|dangerouslySetInnerHTML)$/';

export default defineConfig({ ignores: ['src/shared/protocol.ts'] }, js.configs.recommended, {
  files: ['**/*.ts', '**/*.tsx'],
  extends: [typescript.configs.recommendedTypeChecked],
  languageOptions: { parserOptions: { project: true } },
  rules: {
    eqeqeq: ['error', 'always', { null: 'ignore' }],
    'max-lines': ['error', 300],
    'no-restricted-syntax': [
      'error',
      { selector: `:matches(Identifier, JSXIdentifier)[name=${PARSES_HTML}]`, message: 'Text stays text: use JSX.' },
    ],
    '@typescript-eslint/no-non-null-assertion': 'error',
    '@typescript-eslint/no-floating-promises': [
      'error',
      { allowForKnownSafeCalls: [{ from: 'package', package: 'node:test', name: 'test' }] },
    ],
  },
});
