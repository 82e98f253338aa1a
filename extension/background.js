// The context menu item, which opens the selected text in a popup window.

chrome.runtime.onInstalled.addListener(() => {
  chrome.contextMenus.create({ id: "check", title: "Check how this text reads", contexts: ["selection"] });
});

chrome.contextMenus.onClicked.addListener(async ({ selectionText }) => {
  const storageKey = crypto.randomUUID();
  await chrome.storage.session.set({ [storageKey]: selectionText });
  await chrome.windows.create({ url: `popup.html?selection=${storageKey}`, type: "popup", width: 460, height: 640 });
});
