// @ts-check
"use strict";

/** @typedef {{time: string, state: string, tone: string, topic: string, id: string, name: string, route: string}} Row */

const keptRows = 200;
const rows = /** @type {HTMLTableSectionElement} */ (document.getElementById("events"));
const connection = /** @type {HTMLElement} */ (document.getElementById("connection"));
const hold = /** @type {HTMLInputElement} */ (document.getElementById("hold"));

/**
 * @param {string} text
 * @param {string} tone
 * @param {HTMLElement} badge
 */
function asBadge(text, tone, badge = document.createElement("span")) {
  badge.className = "badge " + tone;
  badge.textContent = text;
  return badge;
}

/** @param {Row} event */
function show(event) {
  document.getElementById("none")?.remove();
  const link = document.createElement("a");
  link.textContent = event.name;
  if (event.id) link.href = "/console/messages/" + encodeURIComponent(event.id);
  const row = rows.insertRow(0);
  for (const content of [event.time, asBadge(event.state, event.tone), link, event.route, event.topic]) {
    row.insertCell().append(content);
  }
  while (rows.rows.length > keptRows) rows.deleteRow(-1);
}

const source = new EventSource("/console/events");
source.onopen = () => asBadge("connected", "good", connection);
source.onerror = () => asBadge(source.readyState === EventSource.CLOSED ? "disconnected" : "connecting", "bad", connection);
source.addEventListener("message", (message) => {
  if (!hold.checked) show(JSON.parse(message.data));
});
