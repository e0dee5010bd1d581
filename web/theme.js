// Light or dark: the system's, until the user chooses. It runs before the body, so that the page never flashes.
'use strict';

class Theme {
  constructor() {
    this.system = matchMedia('(prefers-color-scheme: dark)');
    this.chosen = this.remember(() => localStorage.getItem('arbor-theme'));
    this.onChange = () => {};
    this.system.addEventListener('change', () => this.apply());
    this.apply();
  }

  get isDark() {
    return this.chosen ? this.chosen === 'dark' : this.system.matches;
  }

  // Choosing what the system has goes back to following it.
  toggle() {
    const wantsDark = !this.isDark;
    this.chosen = wantsDark === this.system.matches ? '' : wantsDark ? 'dark' : 'light';
    this.remember(() => localStorage.setItem('arbor-theme', this.chosen));
    this.apply();
  }

  // A variable of theme.css, for a canvas.
  value(name) {
    if (!this.values.has(name)) {
      this.values.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim());
    }
    return this.values.get(name);
  }

  apply() {
    document.documentElement.dataset.theme = this.isDark ? 'dark' : 'light';
    this.values = new Map();
    this.onChange();
  }

  // A browser may deny storage to a file, and the choice then lasts as long as the page.
  remember(access) {
    try {
      return access();
    } catch (denied) {
      return '';
    }
  }
}

const theme = new Theme();
