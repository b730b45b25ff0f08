// Runs in Node: takes a strict server's notices.
export function noticeReceiver() {
  const notices = [];
  const outboundService = async (request) => {
    notices.push(await request.json());
    return new Response();
  };
  // Miniflare hands every fetch of the Worker to `outboundService`, so nothing leaves the process.
  return { notices, env: { CAIRN_NOTIFY_URL: "http://127.0.0.1/notices" }, overrides: { outboundService } };
}
