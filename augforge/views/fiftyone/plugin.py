"""Have the App load augforge's operators, beside the user's own plugins."""

import json
from pathlib import Path

import fiftyone as fo

from augforge.progress import say
from augforge.storage import remove
from augforge.version import __version__
from augforge.views.fiftyone import operators

# The App reads an opened sample only once, and its editor writes that copy back over any change from outside.
SCRIPT = """(() => {
  const { Operator, OperatorConfig, executeOperator, registerOperator } = window.__foo__;
  const { useModalModeController, useUpdateSamples } = window.__fos__;
  class UpdateSamples extends Operator {
    get config() {
      return new OperatorConfig({ name: "update_samples", label: "Update samples", unlisted: true });
    }
    useHooks() {
      return { update: useUpdateSamples(), leaveEditor: useModalModeController().activateExploreMode };
    }
    async execute({ hooks, params }) {
      if (!params.next) {
        hooks.leaveEditor();
        await new Promise(requestAnimationFrame);
      }
      hooks.update(params.samples.map((sample) => [sample._id, sample]));
      const arrow = params.next && document.querySelector("[data-cy=nav-right-button]");
      if (arrow) arrow.dispatchEvent(new MouseEvent("click", { bubbles: true }));
    }
  }
  // The editor tells no operator which box is selected in it. Its form shows the box's field and id.
  class WithEditedBox extends Operator {
    get config() {
      return new OperatorConfig({ name: "with_edited_box", label: "With the edited box", unlisted: true });
    }
    async execute({ params }) {
      const field = document.querySelector("[data-cy=annotate-field-select]");
      const form = field?.textContent.includes(params.field) && field.closest("[data-cy=sidebar]");
      executeOperator(params.operator, { edited: (form && form.innerText.match(/\\b[0-9a-f]{24}\\b/)?.[0]) || "" });
    }
  }
  registerOperator(UpdateSamples, "augforge");
  registerOperator(WithEditedBox, "augforge");
})();
"""


def load_operators(folder: Path) -> None:
    """FiftyOne reads plugins from one folder. The user's is theirs, so ours is made in the cache, and links to it."""
    (ours := folder / "augforge").mkdir(parents=True, exist_ok=True)
    names = ["update_samples", "with_edited_box", *(each.name for each in operators.OPERATORS)]
    about = {"name": "augforge", "version": __version__, "operators": names, "js_bundle": "index.js"}
    (ours / "index.js").write_text(SCRIPT, encoding="utf-8")
    (ours / "fiftyone.yml").write_text(json.dumps(about), encoding="utf-8")
    (ours / "__init__.py").write_text(f"from {operators.__name__} import register\n", encoding="utf-8")
    remove(link := folder / "yours")
    if (theirs := Path(fo.config.plugins_dir).expanduser().resolve()).is_dir():
        try:
            link.symlink_to(theirs, target_is_directory=True)
        except OSError as error:  # Windows lets few users make links
            say(f"note: the plugins in {theirs} are not loaded ({error.strerror}).")
    fo.config.plugins_dir = str(folder)
