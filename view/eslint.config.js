import js from '@eslint/js';

const parsesHtml = ['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'setHTMLUnsafe', 'srcdoc', 'write'];

export default [js.configs.recommended, {
  rules: {
    'no-undef': 'off', // tsc knows the browser's names.
    'eqeqeq': 'error',
    'no-eval': 'error',
    'no-shadow': 'error',
    'no-var': 'error',
    'prefer-const': 'error',
    'max-lines-per-function': ['error', 80],
    'no-restricted-syntax': ['error', `Property[key.name=/^(${parsesHtml.join('|')})$/]`],
    'no-restricted-properties': ['error',
      ...parsesHtml.map((property) => ({ property, message: 'Text from a file must not be parsed as HTML.' }))],
  },
}];
