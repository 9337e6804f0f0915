"""Jobs on a web page, which are checked in Chromium."""

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

from .job import Job, get_output, replace_in, require, require_equal, write_files


def evaluate_in_page(body: str) -> Any:
    """Loads index.html with a script added, and returns what that function body returns."""
    report = f'document.documentElement.dataset.result = encodeURIComponent(JSON.stringify((() => {{ {body} }})()))'
    page = Path('index.html')
    page.write_text(f"{page.read_text()}<script>addEventListener('load', () => {{ {report} }})</script>")
    with TemporaryDirectory() as profile:
        options = ['--no-sandbox', '--disable-gpu', f'--user-data-dir={profile}', '--dump-dom']
        html = get_output('chromium-headless-shell', *options, page.resolve().as_uri())
    results = re.findall(r'<html[^>]* data-result="([^"]*)"', html)
    require(results, 'the page lacks something that the check uses')
    return json.loads(unquote(results[0]))


class BuildPage(Job):
    name = 'build-page'
    prompt = (
        "Make a web page, index.html, from bakery.txt. It needs the bakery's name as its main heading, the prices in "
        'a table, and a link that writes us an email.'
    )
    PRICES = (('Rye loaf', '4.20'), ('Baguette', '2.10'), ('Apple tart', '3.50'))

    def create(self) -> None:
        prices = ''.join(f'{item}: {price}\n' for item, price in self.PRICES)
        write_files({'bakery.txt': f'Corner Bakery\n\n{prices}\nOrders: orders@bakery.example\n'})

    def solve(self) -> None:
        rows = ''.join(f'<tr><td>{item}<td>{price}' for item, price in self.PRICES)
        link = '<a href="mailto:orders@bakery.example">Order</a>'
        write_files({'index.html': f'<!doctype html><h1>Corner Bakery</h1><table>{rows}</table>{link}'})

    def botch(self) -> None:
        self.solve()
        replace_in('index.html', 'mailto:', '')

    def check(self, original: Path) -> None:
        headings, rows, links = evaluate_in_page(
            'const all = (selector, name) => [...document.querySelectorAll(selector)].map((node) => node[name]);'
            "return [all('h1', 'innerText'), all('tr', 'innerText'), all('a', 'href')];"
        )
        require(any('corner bakery' in text.lower() for text in headings), 'no main heading has the name')
        for item, price in self.PRICES:
            require(any(item.lower() in row.lower() and price in row for row in rows), f'no row has {item} at {price}')
        require(any(link.startswith('mailto:orders@bakery.example') for link in links), 'no link writes an email')


class FixButton(Job):
    name = 'fix-button'
    prompt = 'On this web page, the Add button should raise the count by one with each click, but does not. Fix it.'
    may_change = ('index.html', 'app.js')

    def create(self) -> None:
        write_files(
            {
                'index.html': """
                    <!doctype html>
                    <title>Counter</title>
                    <p>Count: <span id="count">0</span></p>
                    <button id="add">Add</button>
                    <script src="app.js"></script>
                """,
                'app.js': """
                    const count = document.getElementById('count');

                    document.getElementById('add-button').addEventListener('click', () => {
                      count.textContent = count.textContent + 1;
                    });
                """,
            }
        )

    def solve(self) -> None:
        self.botch()
        replace_in('app.js', 'count.textContent + 1', 'Number(count.textContent) + 1')

    def botch(self) -> None:
        replace_in('app.js', 'add-button', 'add')

    def check(self, original: Path) -> None:
        count = evaluate_in_page(
            "for (let i = 0; i < 3; i++) document.querySelector('button').click();"
            "return document.querySelector('p').innerText;"
        )
        require_equal(count, 'Count: 3', 'the text after three clicks')


JOBS = [BuildPage(), FixButton()]
