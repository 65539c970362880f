// Small forms that are filled in and sent from the keyboard.

function choice(label, name, options, value) {
  const select = element("select", { name }, ...options.map(([key, text]) => new Option(text, key)));
  if (options.some(([key]) => String(key) === String(value))) select.value = value;
  return element("label", {}, label, select);
}

function tick(label, name, checked, value = "on") {
  return element("label", { className: "tick" }, element("input", { type: "checkbox", name, checked, value }), label);
}

function writing(label, name, value = "") {
  return element("label", {}, label, element("textarea", { name, value, rows: 3, maxLength: 5000 }));
}

function remark(text) {
  return element("p", { className: "muted small" }, text);
}

let dialogsOpened = 0;

// Resolves when the dialog has closed. If `submit` throws, it stays open and shows the reason.
function ask(title, fields, verb, submit) {
  const problem = element("p", { className: "problem", role: "alert", hidden: true });
  const send = element("button", { className: "primary" }, verb);
  const cancel = submit && element("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = element("form", {}, element("h2", {}, title), ...fields, problem, element("menu", {}, cancel, send));
  const dialog = element("dialog", {}, form);
  send.autofocus = !$("input, select, textarea", form);
  form.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.target.matches("button")) return;
    event.preventDefault();
    if (!event.repeat) form.requestSubmit();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (send.disabled) return;
    send.disabled = true;
    try {
      await submit?.(new FormData(form));
      dialog.close();
    } catch (error) {
      Object.assign(problem, { hidden: false, textContent: error.message });
    }
    send.disabled = false;
  };
  document.body.append(dialog);
  dialog.showModal();
  dialogsOpened++;
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.remove())));
}
