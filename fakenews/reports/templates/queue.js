const reviewerInput = document.querySelector("#reviewer");
reviewerInput.value = localStorage.getItem("reviewer") ?? "";
reviewerInput.addEventListener("input", () => localStorage.setItem("reviewer", reviewerInput.value));

// The stories decided on this page, latest last. The undo key takes them back in turn.
const decidedStories = [];

// location.origin omits any credentials in the page's URL, which fetch() refuses.
const requestPath = (path, options) => fetch(`${location.origin}/queue/${path}`, options);

function focusStory(story) {
  story?.focus({ preventScroll: true });
  story?.scrollIntoView({ block: "nearest" });
}

// Replace a story's controls and history with the current ones. The story stays where it is in the list.
async function refreshReview(story, storyId) {
  const page = new DOMParser().parseFromString(await (await requestPath(storyId)).text(), "text/html");
  const review = page.querySelector(".review");
  if (!review) return;
  story.querySelector(".review").replaceWith(review);
  document.querySelectorAll("nav a").forEach((link, index) => {
    link.textContent = page.querySelectorAll("nav a")[index].textContent;
  });
}

async function submitAction(button, isFromKeyboard) {
  const story = button.closest(".story");
  if (story.ariaBusy) return;
  story.ariaBusy = "true";
  const { action } = button.dataset;
  const { storyId, revision } = story.querySelector(".review").dataset;
  const note = story.querySelector("[name=note]").value;
  const itemIds = [...story.querySelectorAll("[name=item]:checked")].map((checkbox) => Number(checkbox.value));
  const fields = { decide: { decision: button.value, note }, split: { item_ids: itemIds } }[action];
  let errorMessage = "";
  // The selection moves at once, so that the next key applies to the next story. The page must not scroll under a
  // pointer, or a double click would decide two stories.
  if (isFromKeyboard) focusStory((action === "decide" && story.nextElementSibling) || story);
  else story.focus({ preventScroll: true });
  try {
    const response = await requestPath(`stories/${storyId}/${action}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...fields, reviewer: reviewerInput.value, revision: Number(revision) }),
    });
    if (!response.ok) errorMessage = (await response.json()).error;
    else if (action === "split") return location.reload();
    else if (action === "decide") decidedStories.push(story);
    await refreshReview(story, storyId);
  } catch {
    errorMessage = "The server did not answer. Reload the page to see whether this was saved.";
  }
  story.ariaBusy = null;
  story.querySelector("[role=alert]").textContent = errorMessage;
  if (!errorMessage) return;
  story.querySelector("[name=note]").value = note;
  focusStory(story);
}

document.addEventListener("click", ({ target, detail }) => {
  const button = target.closest("[data-action]");
  if (button && detail < 2) submitAction(button, detail === 0);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const story = event.target.closest(".story");
  if (event.target.matches("input:not([type=checkbox]), select")) {
    if (event.key === "Enter" || event.key === "Escape") focusStory(story);
    return;
  }
  if (!document.querySelector("#shortcuts").checked) return;
  const firstStory = document.querySelector(".story");
  const handlers = {
    j: () => focusStory(story ? story.nextElementSibling : firstStory),
    k: () => focusStory(story ? story.previousElementSibling : firstStory),
    n: () => story?.querySelector("[name=note]").focus(),
    u: () => (decidedStories.pop() ?? story)?.querySelector("[data-action=undo]")?.click(),
    "/": () => document.querySelector("[name=search]")?.focus(),
  };
  story?.querySelectorAll("[aria-keyshortcuts]").forEach((button) => {
    handlers[button.ariaKeyShortcuts] = () => button.click();
  });
  if (!Object.hasOwn(handlers, event.key)) return;
  event.preventDefault();
  if (!event.repeat || "jk".includes(event.key)) handlers[event.key]();
});
