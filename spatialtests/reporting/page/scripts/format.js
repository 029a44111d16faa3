// Numbers as the page writes them.

export const figure = (value) => value?.toFixed(3) ?? "";

export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export const count = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const score = (value) => String(Number(value.toFixed(3)));

export function signed(value, digits = 3) {
  const size = Math.abs(value).toFixed(digits);
  return Number(size) ? `${value < 0 ? "−" : "+"}${size}` : size;
}

/** An estimate's interval. A gate that was stopped early has none. */
export const interval = ({ low, high }, write = figure) => (low === null ? "" : `${write(low)} to ${write(high)}`);
