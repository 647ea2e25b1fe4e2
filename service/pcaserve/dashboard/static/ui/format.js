// Numbers, times and names as people read them.

const LOCALE = "en-US";
const LISTED = 12;
const MOST_DECIMALS = 6;
// Outside these sizes, a number is written with an exponent.
const [TINY, HUGE] = [1e-4, 1e9];
const whole = new Intl.NumberFormat(LOCALE, { maximumFractionDigits: 0 });
const clock = new Intl.DateTimeFormat(LOCALE, {
  dateStyle: "medium",
  timeStyle: "short",
  hourCycle: "h23",
});

const minus = (text) => text.replace(/^-/, "−");

export const count = (value) => whole.format(value);
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const time = (iso) => clock.format(new Date(iso));
export const signed = (value, show = number) => `${value > 0 ? "+" : ""}${show(value)}`;

export function number(value, digits = 3) {
  const size = Math.abs(value);
  const text =
    size && (size < TINY || size >= HUGE)
      ? value.toExponential(digits - 1)
      : size >= 10 ** digits
        ? count(value)
        : value.toLocaleString(LOCALE, { maximumSignificantDigits: digits });
  return minus(text);
}

export const percent = (share) => `${number(share * 100)}%`;
export const roundPercent = (share) => `${number(Math.round(share * 1000) / 10 + 0)}%`;

/** Two values and the first less the second, to as many decimals as show how they differ. */
export function contrast(first, second) {
  const size = Math.max(Math.abs(first), Math.abs(second));
  const step = Math.min(Math.abs(first - second) || Infinity, size / 100);
  const decimals = Math.max(1 - Math.floor(Math.log10(step)), 0);
  const show =
    decimals > MOST_DECIMALS || size >= HUGE
      ? (value) => number(value, MOST_DECIMALS)
      : (value) =>
          minus(
            value.toLocaleString(LOCALE, {
              minimumFractionDigits: decimals,
              maximumFractionDigits: decimals,
            }),
          );
  return [
    show(first),
    show(second),
    signed(first - second, decimals > MOST_DECIMALS ? number : show),
  ];
}

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), 3);
  return `${number(size / 1000 ** power)} ${["bytes", "kB", "MB", "GB"][power]}`;
}

/** The first few items, and how many more there are of `total`. */
export function listing(items, total = items.length) {
  const shown = items.slice(0, LISTED);
  return (
    shown.join(", ") + (total > shown.length ? ` and ${count(total - shown.length)} more` : "")
  );
}

/** The API gives an unnamed column as its position from 0; people count from 1. */
export const columnName = (column) =>
  typeof column === "number" ? `column ${column + 1}` : column;

export const columnNames = ({ columns, n_features }) =>
  columns ?? Array.from({ length: n_features }, (_, at) => columnName(at));
