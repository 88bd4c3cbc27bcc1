const { rawJSON } = JSON as { rawJSON?: (text: string) => object };

/** A JSON number that JSON.stringify writes back digit for digit, even if a float cannot hold it. */
export function exactNumber(digits: string): number | object {
  return rawJSON && String(Number(digits)) !== digits ? rawJSON(digits) : Number(digits);
}

/** A reviver for JSON.parse that reads back what exactNumber wrote. */
export function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
  return typeof value === 'number' && context?.source ? exactNumber(context.source) : value;
}
