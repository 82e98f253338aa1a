import { DEFAULT_SETTINGS, isValidToken, loadSettings } from "./client.js";

const LOOPBACK_HOSTS = ["127.0.0.1", "localhost", "[::1]"];
const [form, urlInput, tokenInput, message] = ["form", "address", "token", "message"].map((id) =>
  document.getElementById(id),
);
const getOriginPattern = (url) => `${url.protocol}//${url.hostname}/*`;

let savedSettings = await loadSettings();
let isTokenEdited = false;
urlInput.value = savedSettings.address;
tokenInput.value = savedSettings.token;

/** Remove the whitespace, invisible characters and curly quotes that copying from a document adds to `token`. */
const cleanToken = (token) => token.replaceAll(/\p{Cf}/gu, "").replaceAll(/^[\s“”„‘’«»]+|[\s“”„‘’«»]+$/g, "");

/** Validate and store the form's settings, and return the message to show. */
async function saveSettings() {
  const url = new URL(urlInput.value);
  const settings = { address: url.href, token: cleanToken(tokenInput.value) };
  if (!["http:", "https:"].includes(url.protocol)) return "The address must start with http:// or https://.";
  if (!isValidToken(settings.token)) {
    return "Not saved: the token has a character outside ASCII, such as a curly quote or a long dash. Copy it again.";
  }
  if (settings.token && url.protocol === "http:" && !LOOPBACK_HOSTS.includes(url.hostname)) {
    return "Use https:// for a server with a token, or others could read it.";
  }
  if (!(await chrome.permissions.request({ origins: [getOriginPattern(url)] }))) {
    return "Not saved: Chrome was not allowed to reach that address.";
  }
  const previousPattern = getOriginPattern(new URL(savedSettings.address));
  if (![url, new URL(DEFAULT_SETTINGS.address)].map(getOriginPattern).includes(previousPattern)) {
    await chrome.permissions.remove({ origins: [previousPattern] });
  }
  await chrome.storage.local.set(settings);
  savedSettings = settings;
  tokenInput.value = settings.token;
  isTokenEdited = false;
  return "Saved.";
}

tokenInput.addEventListener("input", () => {
  isTokenEdited = true;
});
// A saved token belongs to one origin, so its field is empty while the URL has another.
urlInput.addEventListener("input", () => {
  const isSameOrigin = URL.parse(urlInput.value)?.origin === new URL(savedSettings.address).origin;
  if (!isTokenEdited) tokenInput.value = isSameOrigin ? savedSettings.token : "";
});
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  message.textContent = await saveSettings();
});
