// Runs before the page is drawn, so that a chosen theme does not flash the other one.
{
  const themes = ["auto", "light", "dark"];
  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem("interlock-theme") ?? "auto";

  addEventListener("DOMContentLoaded", () => {
    const button = document.getElementById("theme");
    if (!button) return;
    const describe = () => (button.title = `Theme: ${root.dataset.theme}`);
    describe();
    button.addEventListener("click", () => {
      // The first click always changes what one sees.
      const order = matchMedia("(prefers-color-scheme: dark)").matches ? themes : themes.toReversed();
      root.dataset.theme = order[(order.indexOf(root.dataset.theme) + 1) % order.length];
      localStorage.setItem("interlock-theme", root.dataset.theme);
      describe();
    });
  });
}
