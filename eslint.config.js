import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const LAYERS = ['model', 'workflows', 'activities', 'clients', 'workers', 'cli', 'lab', 'test'];

/** Lets a folder import only the named other folders; `more` narrows that further. */
function layer(folder, allowed, more = []) {
  const refused = LAYERS.filter((other) => other !== folder && !allowed.includes(other));
  const patterns = [
    { regex: `^(\\.\\./)+(${refused.join('|')})/`, message: `${folder}/ may not import this: docs/architecture.md.` },
    ...more,
  ];
  return { files: [`${folder}/**`], rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns }] } };
}

export default defineConfig(
  { ignores: ['dist', '.tools', '.lab'] },
  js.configs.recommended,
  tseslint.configs.strictTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      complexity: ['error', 12],
      'max-depth': ['error', 3],
      'max-params': ['error', 4],
      'no-undef': 'off',
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': 'off',
    },
  },
  layer('model', [], [{ regex: '^node:(?!crypto$|util$|path$|zlib$|querystring$)', message: 'model/ does no I/O.' }]),
  layer(
    'workflows',
    ['model', 'activities'],
    [
      { regex: '^(\\.\\./)+activities/', allowTypeImports: true, message: 'Import only the types of activities.' },
      {
        regex: '^zod|^(\\.\\./)+model/(?!contract/)',
        allowTypeImports: true,
        message: 'Import only types from here, so that zod stays out of the workflow bundle.',
      },
    ],
  ),
  layer('activities', ['model', 'clients']),
  layer('clients', ['model']),
  layer('workers', ['model', 'workflows', 'activities', 'clients']),
  layer('cli', ['model', 'workflows', 'activities', 'clients', 'workers']),
  layer(
    'lab',
    ['model', 'clients'],
    [
      {
        regex: '^(\\.\\./)+(clients/(?!kube/)|model/(?!kubernetes/objects\\.js$))',
        message: 'The lab never imports the logic that it checks.',
      },
    ],
  ),
  {
    // Tests carry no annotations, so what they read from JSON is untyped.
    files: ['test/**'],
    rules: {
      '@typescript-eslint/no-unsafe-argument': 'off',
      '@typescript-eslint/no-unsafe-assignment': 'off',
      '@typescript-eslint/no-unsafe-call': 'off',
      '@typescript-eslint/no-unsafe-member-access': 'off',
      '@typescript-eslint/no-unsafe-return': 'off',
      '@typescript-eslint/restrict-plus-operands': 'off',
      '@typescript-eslint/restrict-template-expressions': 'off',
    },
  },
  { files: ['eslint.config.js', 'bin/**'], extends: [tseslint.configs.disableTypeChecked] },
);
