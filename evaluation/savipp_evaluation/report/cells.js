// Any cell of a table opens the runs behind it.

const dialog = find("#cell");

function openCell(button) {
  const row = button.closest("tr");
  const numbers = row.dataset.runs.trim().split(" ").map(Number);
  const group = find(".group", row.parentElement)?.innerText;
  const labels = findAll(".label > *", row).map((label) => label.textContent);
  const value = `${button.parentElement.dataset.heading} ${button.textContent}`;
  find("#cell-title").replaceChildren(value, element("small", {}, [...labels, group].filter(Boolean).join(" · ")));
  const command = find("#command");
  if (command) command.textContent = command.dataset.start + button.dataset.address;
  find("#cards").replaceChildren(...numbers.map((number) => find(`#run-${number}`).content.cloneNode(true)));
  dialog.showModal();
  dialog.scrollTop = 0;
  showCurves(find(".curves", dialog), trainings.filter(({ runs }) => runs.some((run) => numbers.includes(run))));
}

findAll("[data-address]").forEach((button) => (button.onclick = () => openCell(button)));
dialog.onclick = ({ target, clientX: x, clientY: y }) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  if (target === dialog && (x < left || x > right || y < top || y > bottom)) dialog.close();
};
