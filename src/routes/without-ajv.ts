// The bundlers put this in place of ajv, which is a tenth of the Worker. The older MCP SDK imports it as its default
// validator, but mcp.ts passes another, since ajv compiles code at run time and Workers forbid that.

export default function withoutAjv(): never {
  throw new Error("ajv is left out of this build");
}
