const at = "2030-01-31T12:00:00.000Z";

export const said = (text, type = "message") => ({ at, type, text });
export const ran = (command, fields = {}) => ({
  at,
  type: "tool",
  name: "Bash",
  input: { command },
  output: "ok",
  ...fields,
});
export const used = (fields = {}) => ({ model: "m", input_tokens: 1000, output_tokens: 50, ...fields });

/** The body of a part of transcript "run". */
export const partOf = (part, events, fields = {}) => ({
  transcript_id: "run",
  part,
  program: "claude",
  events,
  ...fields,
});

/** Every event and gap of a transcript, through all its pages. */
export async function readWhole(client, path, query = "") {
  const whole = { events: [], gaps: [] };
  for (let cursor = ""; cursor !== null; ) {
    const { events, gaps = [], next_cursor } = await client.get(`${path}?${query}${cursor && `&cursor=${cursor}`}`);
    whole.gaps.push(...gaps.map((gap) => ({ ...gap, position: gap.position + whole.events.length })));
    whole.events.push(...events);
    cursor = next_cursor;
  }
  return whole;
}
