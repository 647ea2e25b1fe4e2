// Calls to the public API. A call is `{ path, method, query, file, json, accept, job }`:
// `query` is a list of pairs, a `file` is posted as a form, and `job` asks for a job.
// An `optional` call gives null to a read key, where another would ask for a write key.

import { askForKey, storedKey } from "./key.js";

const PAGE_SIZE = 1000;
// Polls grow apart, so that the wait past a job's end stays a small share of its time.
const [FIRST_POLL_MILLISECONDS, POLL_GROWTH, LONGEST_POLL_MILLISECONDS] = [30, 1.3, 500];
const KEY_REFUSALS = ["key_needed", "write_key_needed"];

class Problem extends Error {
  constructor({ detail, code }) {
    super(detail);
    this.code = code;
  }
}

/** Relative to the page, so that the service also works under a proxy's path prefix. */
export function addressOf({ path, query = [] }) {
  const address = new URL(`.${path}`, document.baseURI);
  for (const [name, value] of query) address.searchParams.append(name, value);
  return address.href;
}

export function headersOf({ json, accept, job }) {
  return {
    ...(json && { "Content-Type": "application/json" }),
    ...(accept && { Accept: accept }),
    ...(job && { Prefer: "respond-async" }),
  };
}

/** The reply's JSON, or a Blob where the call has `accept`. A job is followed to its result. */
export async function send(call, watch = {}) {
  const { status, response } = await exchange(call, watch);
  if (status >= 400) {
    const problem = await problemIn(response, status);
    if (status === 403 && call.optional) return null;
    if (KEY_REFUSALS.includes(problem.code) && (await askForKey(status === 403)))
      return send(call, watch);
    throw problem;
  }
  if (call.accept || status === 204) return response;
  const reply = JSON.parse(await response.text());
  if (status === 202) return follow(reply, watch);
  watch.signal?.throwIfAborted();
  return reply;
}

export async function everyItem(path, watch) {
  let page = await send({ path, query: [["limit", PAGE_SIZE]] }, watch);
  const items = page.items;
  while (page.next) {
    page = await send({ path: page.next }, watch);
    items.push(...page.items);
  }
  return items;
}

export async function sampleFile(name) {
  const path = `/static/samples/${name}`;
  return new File([await send({ path, accept: "text/csv" })], name, { type: "text/csv" });
}

/** An abort cancels the job. Where it comes too late for that, the result is still given. */
async function follow(job, { signal, onprogress }) {
  const path = `/v1/jobs/${job.id}`;
  let pause = FIRST_POLL_MILLISECONDS;
  while (job.status === "queued" || job.status === "running") {
    onprogress?.(job.progress, job.status === "queued" ? "Waiting in the queue" : undefined);
    await new Promise((resolve) => setTimeout(resolve, pause));
    pause = Math.min(pause * POLL_GROWTH, LONGEST_POLL_MILLISECONDS);
    job = await (signal?.aborted
      ? send({ path, method: "DELETE" }).catch(() => send({ path }))
      : send({ path }));
  }
  if (job.status === "succeeded") return job.result;
  throw new Problem(job.error ?? { detail: "The job was cancelled." });
}

// XMLHttpRequest, because fetch does not report an upload's progress.
function exchange(call, { signal, onprogress }) {
  signal?.throwIfAborted();
  const request = new XMLHttpRequest();
  request.open(call.file ? "POST" : (call.method ?? "GET"), addressOf(call));
  request.responseType = "blob";
  for (const [name, value] of Object.entries(headersOf(call)))
    request.setRequestHeader(name, value);
  if (storedKey()) request.setRequestHeader("Authorization", `Bearer ${storedKey()}`);
  request.upload.onprogress = ({ loaded, total }) => onprogress?.(loaded / total, "Uploading");
  const abort = () => request.abort();
  signal?.addEventListener("abort", abort);
  request.upload.onload = () => {
    onprogress?.(0);
    // A job is about to start, and only the reply has the id to cancel it by.
    if (call.job) signal?.removeEventListener("abort", abort);
  };
  return new Promise((resolve, reject) => {
    const cause = call.file ? ", or the file has changed since it was chosen" : "";
    request.onload = () => resolve(request);
    request.onabort = () => reject(signal.reason);
    request.onerror = () => reject(new Problem({ detail: `The service is out of reach${cause}.` }));
    request.send(bodyOf(call));
  });
}

function bodyOf({ file, json }) {
  if (!file) return json && JSON.stringify(json);
  const form = new FormData();
  form.append("file", file);
  return form;
}

async function problemIn(reply, status) {
  if (reply.type === "application/problem+json") return new Problem(JSON.parse(await reply.text()));
  return new Problem({ detail: `A proxy in front of the service answered with status ${status}.` });
}
