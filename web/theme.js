// Light or dark: as the system has it, until the switch says otherwise.

import {fill} from './dom.js';
import {icon} from './widgets.js';

const KEY = 'jitscope-theme';
const systemDark = matchMedia('(prefers-color-scheme: dark)');
const systemTheme = () => systemDark.matches ? 'dark' : 'light';
const opposite = theme => theme === 'dark' ? 'light' : 'dark';

// A browser may forbid storage; the choice then lasts until a reload.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch (error) {
    return null;
  }
}

export function startTheme(button, onChange) {
  let chosen = withStorage(storage => storage.getItem(KEY));
  const current = () => chosen || systemTheme();

  function apply() {
    document.documentElement.dataset.theme = current();
    button.title = `Switch to the ${opposite(current())} theme`;
    button.setAttribute('aria-label', button.title);
    fill(button, icon(opposite(current())));
    onChange();
  }

  button.onclick = () => {
    chosen = current() === systemTheme() ? opposite(current()) : null;
    withStorage(storage => chosen ? storage.setItem(KEY, chosen) : storage.removeItem(KEY));
    apply();
  };
  systemDark.addEventListener('change', apply);
  apply();
}
