import { requestDetails } from "./client.js";
import { clearResponse, getElement, renderResponse } from "./rendering.js";
import { captureSnapshot } from "./snapshot.js";

let currentRequestId = 0; // a response to any earlier request is discarded

async function runCheck(getInputs) {
  const requestId = ++currentRequestId;
  clearResponse("Checking…");
  try {
    const inputs = await getInputs();
    const response = await requestDetails(inputs);
    if (requestId !== currentRequestId) return;
    if (response.article) getElement("text").value = response.article;
    renderResponse(response, inputs);
  } catch (error) {
    if (requestId === currentRequestId) clearResponse(error.message);
  }
}

const getTextInputs = () => getElement("text").value.toWellFormed();

async function getPageInputs() {
  try {
    const [tab] = await chrome.tabs.query({ active: true, currentWindow: true });
    const [{ result }] = await chrome.scripting.executeScript({ target: { tabId: tab.id }, func: captureSnapshot });
    return { html: result.toWellFormed() };
  } catch (cause) {
    throw new Error("This page cannot be read. Paste its text instead.", { cause });
  }
}

getElement("text").addEventListener("input", () => {
  currentRequestId++;
  clearResponse("");
});
getElement("check").addEventListener("click", () => runCheck(getTextInputs));
getElement("page").addEventListener("click", () => runCheck(getPageInputs));
getElement("options").addEventListener("click", () => chrome.runtime.openOptionsPage());

const storageKey = new URLSearchParams(location.search).get("selection");
if (storageKey) {
  getElement("page").hidden = true;
  const { [storageKey]: selection } = await chrome.storage.session.get(storageKey);
  await chrome.storage.session.remove(storageKey);
  getElement("text").value = selection ?? "";
  if (selection) runCheck(getTextInputs);
}
