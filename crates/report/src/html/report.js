const control = (name) => document.getElementById(name);
const findings = [...document.querySelectorAll(".finding")].map((element) => ({
  element,
  text: element.querySelector("summary").textContent.toLowerCase(),
}));

function filter() {
  const words = control("search").value.toLowerCase().split(/\s+/);
  const fits = (element, name) => ["", element.dataset[name]].includes(control(name).value);
  let shown = 0;
  for (const { element, text } of findings) {
    element.hidden = !(fits(element, "severity") && fits(element, "outcome") && words.every((word) => text.includes(word)));
    shown += !element.hidden;
  }
  control("shown").textContent = `${shown} of ${findings.length}`;
}

document.addEventListener("input", filter);
document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.field) {
    for (const name of ["search", "severity", "outcome"]) {
      control(name).value = name === button.dataset.field ? button.dataset.value : "";
    }
    filter();
    control("search").scrollIntoView({ behavior: "smooth" });
  } else if (button?.classList.contains("copy")) {
    getSelection().selectAllChildren(button.previousElementSibling);
    navigator.clipboard?.writeText(button.previousElementSibling.textContent).then(() => (button.textContent = "Copied"));
  }
});

filter();
(control(location.hash.slice(1)) ?? findings[0]?.element)?.setAttribute("open", "");
