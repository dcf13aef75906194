// Building elements. A string always becomes a text node: nothing here, or anywhere, parses HTML.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * An element from `tag.class.class`. A function among the attributes listens to the event of that name.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag | `${Tag}.${string}`} selector
 * @param {Attributes} [attributes]
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(/** @type {Tag} */ (tag));
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value === true) element.setAttribute(name, '');
    else if (value || value === 0 || value === '') element.setAttribute(name, String(value));
  }
  return fill(element, ...children);
}

/**
 * Replaces what an element holds.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {(Child | Child[])[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().flatMap((child) => (child ? [child] : [])));
  return parent;
}

/**
 * As `fill`, and the focus moves to the new element that has the focused one's `data-focus`.
 * @param {Element} parent
 * @param {(Child | Child[])[]} children
 */
export function refill(parent, ...children) {
  const key = document.activeElement?.getAttribute('data-focus');
  fill(parent, ...children);
  const heir = key && parent.querySelector(`[data-focus="${CSS.escape(key)}"]`);
  if (heir instanceof HTMLElement) heir.focus();
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`The page has no #${id}.`);
  return element;
}

/**
 * Sets style properties one by one, which the content security policy allows where `style="…"` is not.
 * @template {HTMLElement} Styled
 * @param {Styled} element
 * @param {Record<string, string>} properties
 */
export function styled(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
  return element;
}
