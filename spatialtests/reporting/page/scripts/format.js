// Numbers as the page writes them.

/** An exact half goes to the even digit, as in Python. Otherwise 0.8125 would be 0.812 there and 0.813 here. */
function fixed(value, digits) {
  const rounding = { minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven" };
  const mayBeAHalf = Number.isInteger(value * 2 ** (digits + 1)) && !Number.isInteger(value);
  return mayBeAHalf ? value.toLocaleString("en", rounding) : value.toFixed(digits);
}

export const figure = (value) => (typeof value === "number" ? fixed(value, 3) : "");

export const percent = (share) => `${fixed(100 * share, 1)}%`;

export const count = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const score = (value) => String(Number(fixed(value, 3)));

export function signed(value, digits = 3) {
  const size = fixed(Math.abs(value), digits);
  return Number(size) ? `${value < 0 ? "−" : "+"}${size}` : size;
}

/** An estimate's interval. A gate that was stopped early has none. */
export const interval = ({ low, high }, write = figure) => (low === null ? "" : `${write(low)} to ${write(high)}`);
