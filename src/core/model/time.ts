const [EARLIEST, LATEST] = [Date.parse("0000-01-01T00:00:00.000Z"), Date.parse("9999-12-31T23:59:59.999Z")];

/** A time as it is stored. Stored times are compared as text, which holds only while the year has four digits. */
export function toUtc(time: string | number): string {
  return new Date(Math.min(Math.max(new Date(time).getTime(), EARLIEST), LATEST)).toISOString();
}
