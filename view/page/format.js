// Formats numbers, sizes and steps.

/** @param {number} value */
export const formatNumber = (value) => value.toLocaleString('en');

/** @type {(value: number, noun: string) => string} */
export const formatCount = (value, noun) => `${formatNumber(value)} ${noun}${value === 1 ? '' : 's'}`;

/** @param {number} bytes */
export function formatSize(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return power === 0 ? `${bytes} B` : `${(bytes / 1000 ** power).toFixed(1)} ${' kMGT'[power]}B`;
}

/** @param {import('./responses.js').StepInfo} moment */
export const formatStep = ({ step, date }) => `step ${formatNumber(step)}${date ? ` · ${date}` : ''}`;
