// Text reaches the page only through these, and so is never read as HTML.
export const byId = (id) => document.getElementById(id);

export function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(seconds) {
  const whole = Math.round(seconds);
  return whole < 100 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

let noticeTimer;

export function notify(text) {
  say("notice", sentence(text));
  byId("notice").hidden = !text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (byId("notice").hidden = true), 10000);
}
