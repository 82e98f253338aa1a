// The HTTP client for the server, its stored settings, and the error messages for a reader.

export const DEFAULT_SETTINGS = { address: "http://127.0.0.1:8000", token: "" };
const TIMEOUT_SECONDS = 30;

const STARTING_MESSAGE = "The server is waking up. Try again in a minute.";
const TOO_LONG_MESSAGE = "That is too long to check. Select or paste the article alone.";
const STATUS_MESSAGES = {
  408: "The request timed out (408). Try again.",
  413: TOO_LONG_MESSAGE,
  429: "The server has had too many requests (429). Wait a minute, then try again.",
  502: STARTING_MESSAGE,
  503: STARTING_MESSAGE,
  504: "The server timed out (504). Try again in a minute.",
};
const TEXT_ERROR_MESSAGES = {
  too_short: "That is too short to judge the writing. Paste the headline and the text.",
  too_long: TOO_LONG_MESSAGE,
  unsupported_language: "The writing was not judged: the model does not read this language.",
};
const PAGE_ERROR_MESSAGES = {
  ...TEXT_ERROR_MESSAGES,
  too_short: "No article was found on this page. If you can see one, select or paste its text.",
  invalid_input: "This server is too old to read pages. Update it, or select or paste the text.",
};

export const loadSettings = () => chrome.storage.local.get(DEFAULT_SETTINGS);

/** Return whether `token` can be sent in an HTTP header. */
export const isValidToken = (token) => /^[\x20-\x7e]*$/.test(token);

async function postInputs(serverUrl, token, inputs) {
  try {
    const response = await fetch(serverUrl, {
      method: "POST",
      headers: {
        "Content-Type": "application/json",
        Accept: "application/json",
        ...(token && { Authorization: `Bearer ${token}` }),
      },
      body: JSON.stringify({ inputs, parameters: { details: true } }),
      credentials: "omit",
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1000),
    });
    return { status: response.status, body: await response.text() };
  } catch (cause) {
    const message = ["TimeoutError", "AbortError"].includes(cause.name)
      ? `The server timed out: it gave no answer in ${TIMEOUT_SECONDS} seconds. Try again.`
      : `No server answers at ${serverUrl}. Start one with "fakenews serve", or change the address in Options.`;
    throw new Error(message, { cause });
  }
}

function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

function getAuthorizationMessage(status, token) {
  if (token) return "The server refused the token. Correct it in Options.";
  if (status === 401) return "This server needs a token, and none is set. Add it in Options.";
  return "The server denied access (403). Check the address in Options, and add a token if it needs one.";
}

/**
 * Return the server's detailed response for `inputs`, which is a string or `{html}`.
 * If the model refused the text, `error` is the message for a reader, and `fact_checks` may still be present.
 * @throws {Error} The request failed; the message says what to do.
 */
export async function requestDetails(inputs) {
  const { address: serverUrl, token } = await loadSettings();
  if (!isValidToken(token)) throw new Error("The saved token has invalid characters. Correct it in Options.");
  const { status, body } = await postInputs(serverUrl, token, inputs);
  if ([401, 403].includes(status)) throw new Error(getAuthorizationMessage(status, token));
  if (Object.hasOwn(STATUS_MESSAGES, status)) throw new Error(STATUS_MESSAGES[status]);
  if (status >= 500) throw new Error(`The server had an error (${status}). Try again, or tell whoever runs it.`);
  const response = parseJson(body);
  if (typeof response?.error === "string") {
    const messages = typeof inputs === "string" ? TEXT_ERROR_MESSAGES : PAGE_ERROR_MESSAGES;
    return { ...response, error: messages[response.code] ?? `The server says: ${response.error}` };
  }
  if (!Array.isArray(response?.evidence)) throw new Error(`${serverUrl} is not a Fake News Detector. Check Options.`);
  return response;
}
