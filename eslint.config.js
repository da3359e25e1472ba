import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

// The rules on imports are in .dependency-cruiser.js.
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
  {
    // `import { type A }` still loads its file, though the rules on imports count it as a type.
    files: ['workflows/**', 'model/contract/**', 'cli/**'],
    rules: { '@typescript-eslint/no-import-type-side-effects': 'error' },
  },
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
  { files: ['*.js', '.*.js', 'bin/**'], extends: [tseslint.configs.disableTypeChecked] },
);
