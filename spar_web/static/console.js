// Shows times in the reader's zone, and keeps a live page fresh without losing their place in it.
"use strict";

const main = document.querySelector("main");
const FOCUSABLE = "a, summary, button";
const formats = {
  full: new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" }),
  clock: new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" }),
};
let served = main.innerHTML;

function showLocalTimes() {
  for (const time of main.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    time.textContent = formats["clock" in time.dataset ? "clock" : "full"].format(at);
    time.title = formats.full.format(at);
  }
}

function replaceContent(fresh) {
  const opened = [...main.querySelectorAll("details[open]")].map((details) => details.id);
  const focused = document.activeElement;
  const holder = main.contains(focused) ? focused.closest("[id]") : null;
  const place = holder && [...holder.querySelectorAll(FOCUSABLE)].indexOf(focused);
  const { scrollX, scrollY } = window;

  served = fresh.innerHTML;
  main.dataset.refresh = fresh.dataset.refresh;
  main.replaceChildren(...fresh.childNodes);
  showLocalTimes();

  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  const successor = holder && document.getElementById(holder.id);
  (successor?.querySelectorAll(FOCUSABLE)[place] ?? successor)?.focus({ preventScroll: true });
  window.scrollTo(scrollX, scrollY);
}

async function refresh() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
  if (reply.redirected || reply.status === 404) return location.reload(); // signed out, or removed
  if (!reply.ok) throw new Error(reply.statusText);
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
  const selecting = getSelection().type === "Range";
  if (fresh.innerHTML !== served && !selecting) replaceContent(fresh);
}

async function keepFresh() {
  while (main.dataset.refresh) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * main.dataset.refresh));
    if (document.hidden) continue;
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
}

showLocalTimes();
keepFresh();
