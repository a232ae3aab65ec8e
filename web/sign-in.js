import { api } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { token } from "./lib/token.js";
import { field, fieldError } from "./ui/field.js";
import { form, submitButton } from "./ui/form.js";
import { callout } from "./ui/states.js";

export function signInPage({ reason, done }) {
  document.title = "Sign in · Burnish";
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });

  async function submit() {
    const typed = input.value.trim();
    if (!(await api.accepts(typed))) throw fieldError("token", "This is not the server’s token.");
    token.keep(typed);
    done();
  }

  return h("main.sign-in",
    h("img", { src: "console/icon.svg", alt: "" }),
    h("h1", "Sign in to Burnish"),
    h("div.card.padded",
      form(submit,
        reason && callout("warning", reason),
        field({
          name: "token",
          label: "Token",
          control: input,
          missing: "Paste the server’s token.",
          hint: ["The server shows it when it starts, or takes it from ",
            h("code", "BURNISH_TOKEN"), "."],
        }),
        submitButton("Sign in"))));
}
