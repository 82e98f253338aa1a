/**
 * Return the visible text and the structure of the open page as HTML, from which the server extracts the article.
 * Chrome serializes this function and runs it in the page, so it cannot refer to anything outside itself.
 */
export function captureSnapshot() {
  const excludedSelector = `script, style, link, base, template, noscript, iframe, frame, object, embed, svg, canvas,
    input, textarea, select, datalist, output, [contenteditable]:not([contenteditable=false i]),
    [role=textbox], [role=searchbox], [role=combobox],
    meta:not([property="og:title"], [property="og:site_name"], [name="twitter:title"])`;
  const structuralAttributes = ["id", "class", "role", "itemprop", "rel", "lang", "aria-hidden"];
  if (document.designMode === "on") return ""; // the whole page is the user's own input

  // The names of a form's controls shadow its properties, so those are read from the prototypes.
  const callMethod = (element, name, ...args) => Element.prototype[name].call(element, ...args);
  const getChildNodes = (node) => Reflect.get(Node.prototype, "childNodes", node);
  // A document without a window loads no resources and runs no scripts.
  const inertDocument = document.implementation.createHTMLDocument();

  /** Return whether `style` hides an element with all its descendants. */
  function isSubtreeHidden(element, style) {
    if (style.display === "none" || style.contentVisibility === "hidden") return true;
    // Opacity is 0 for text that an animation or transition reveals on scrolling, which is part of the article.
    const isAnimated = style.animationName !== "none" || Number.parseFloat(style.transitionDuration) > 0;
    if (style.opacity === "0" && !isAnimated) return true;
    const isPositioned = ["absolute", "fixed"].includes(style.position);
    if (style.display === "contents" || (style.overflowY === "visible" && !isPositioned)) return false;
    const { width, height, right, bottom } = callMethod(element, "getBoundingClientRect");
    const isClipped = ["hidden", "clip"].includes(style.overflowY) && Math.min(width, height) <= 1;
    const isOffscreen = isPositioned && width * height > 0 && Math.min(right + scrollX, bottom + scrollY) < -1000;
    return isClipped || isOffscreen || style.clip === "rect(0px, 0px, 0px, 0px)";
  }

  /** Return whether `style` hides an element's own text. Its descendants can override these properties. */
  const isTextHidden = (style) =>
    style.visibility !== "visible" ||
    Number.parseFloat(style.fontSize) < 1 ||
    Number.parseFloat(style.textIndent) < -999 ||
    (/^rgba\(.*, 0\)$/.test(style.color) && style.backgroundClip !== "text");

  function copyAttributes(element, copy) {
    const isMeta = callMethod(element, "matches", "meta");
    const allowedNames = isMeta ? ["property", "name", "content"] : structuralAttributes;
    for (const name of callMethod(copy, "getAttributeNames")) {
      if (!allowedNames.includes(name)) callMethod(copy, "removeAttribute", name);
    }
    // Extraction needs to know only whether a link leaves the page.
    const href = callMethod(element, "getAttribute", "href");
    if (href !== null) callMethod(copy, "setAttribute", "href", /^#./.test(href) ? "#anchor" : "#");
    // Other labels can hold account names.
    const label = callMethod(element, "getAttribute", "aria-label");
    const isAdvertisement = /^(ad|advertisement|sponsored|publicidade?)$/i.test(label);
    if (isAdvertisement) callMethod(copy, "setAttribute", "aria-label", label);
  }

  /** Return a copy of `element` without its hidden and excluded descendants, or null if it is one itself. */
  function copyElement(element) {
    if (callMethod(element, "matches", excludedSelector)) return null;
    const style = callMethod(element, "matches", "body *") ? getComputedStyle(element) : null;
    if (style && isSubtreeHidden(element, style)) return null;
    const copy = inertDocument.importNode(element, false);
    copyAttributes(element, copy);
    const hasVisibleText = !style || !isTextHidden(style);
    for (const child of getChildNodes(element)) {
      const childCopy =
        child instanceof Element ? copyElement(child) : child instanceof Text && hasVisibleText && child.data;
      if (childCopy) callMethod(copy, "append", childCopy);
    }
    return copy;
  }

  return `<!doctype html>${copyElement(document.documentElement)?.outerHTML ?? ""}`;
}
