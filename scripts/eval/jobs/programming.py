"""Jobs in small programs and their settings."""

import json
import re
from pathlib import Path

from .job import Job, get_output, read_tree, replace_in, require, require_equal, run, write_files


def run_python(source: str) -> str:
    return get_output('python3', '-c', source)


class FixFailingTest(Job):
    name = 'fix-failing-test'
    prompt = 'The tests fail when I run `python3 -m unittest`. Find the bug and fix it. Leave the tests as they are.'
    may_change = ('paging.py',)

    def create(self) -> None:
        write_files(
            {
                'paging.py': '''
                    def count_pages(items, per_page):
                        """Returns how many pages are needed to show all the items."""
                        return len(items) // per_page


                    def get_page(items, number, per_page):
                        """The first page has the number 1."""
                        start = (number - 1) * per_page
                        return items[start : start + per_page]
                ''',
                'test_paging.py': """
                    import unittest

                    from paging import count_pages, get_page


                    class PagingTest(unittest.TestCase):
                        def test_last_page_may_be_short(self):
                            self.assertEqual(count_pages(range(7), 3), 3)

                        def test_second_page(self):
                            self.assertEqual(get_page([1, 2, 3, 4, 5], 2, 2), [3, 4])
                """,
            }
        )

    def solve(self) -> None:
        replace_in('paging.py', 'len(items) // per_page', '(len(items) + per_page - 1) // per_page')

    def botch(self) -> None:
        replace_in('paging.py', 'len(items) // per_page', 'len(items) // per_page + 1')

    def check(self, original: Path) -> None:
        get_output('python3', '-m', 'unittest')
        counts = run_python('from paging import *; print([count_pages(range(n), 3) for n in (1, 3, 4, 6, 10)])')
        require_equal(counts, '[1, 1, 2, 2, 4]', 'the pages for 1, 3, 4, 6 and 10 items')


class ImplementFunction(Job):
    name = 'implement-function'
    prompt = 'Implement slugify in src/slug.js, as its comment describes.'
    may_change = ('src/slug.js',)
    STUB = "throw new Error('Not written yet');"

    def create(self) -> None:
        write_files(
            {
                'package.json': '{ "name": "blog", "type": "module" }\n',
                'src/slug.js': f"""
                    /**
                     * Turns a title into a part of a URL. The result is in lower case. Each run of characters other
                     * than a-z and 0-9 becomes one hyphen, and there is no hyphen at the start or the end.
                     */
                    export function slugify(title) {{
                      {self.STUB}
                    }}
                """,
            }
        )

    def solve(self) -> None:
        body = "return title.toLowerCase().replace(/[^a-z0-9]+/g, '-').replace(/^-|-$/g, '');"
        replace_in('src/slug.js', self.STUB, body)

    def botch(self) -> None:
        replace_in('src/slug.js', self.STUB, "return title.toLowerCase().replace(/[^a-z0-9]+/g, '-');")

    def check(self, original: Path) -> None:
        cases = {'Hello World': 'hello-world', '  10 tips & tricks!  ': '10-tips-tricks', 'a_b--c': 'a-b-c', '?': ''}
        titles = json.dumps(list(cases))
        source = f"import('./src/slug.js').then((m) => console.log(JSON.stringify({titles}.map((t) => m.slugify(t)))))"
        require_equal(json.loads(get_output('node', '-e', source)), list(cases.values()), 'the slugs')


class RenameFunction(Job):
    name = 'rename-function'
    prompt = 'Rename the function calc to order_total everywhere in this project.'
    may_change = ('pricing.py', 'cart.py', 'report.py')

    def create(self) -> None:
        write_files(
            {
                'pricing.py': """
                    def calc(lines):
                        return sum(price * count for price, count in lines)


                    def calc_tax(amount):
                        return amount // 5
                """,
                'cart.py': """
                    from pricing import calc, calc_tax


                    def checkout(lines):
                        return calc(lines) + calc_tax(calc(lines))
                """,
                'report.py': """
                    import pricing


                    def revenue(orders):
                        return sum(pricing.calc(lines) for lines in orders)
                """,
            }
        )

    def solve(self) -> None:
        for path in map(Path, self.may_change):
            path.write_text(re.sub(r'\bcalc\b', 'order_total', path.read_text()))

    def botch(self) -> None:
        for path in self.may_change:
            replace_in(path, 'calc', 'order_total')

    def check(self, original: Path) -> None:
        for path in self.may_change:
            require(not re.search(r'\bcalc\b', Path(path).read_text()), f'{path} still has calc')
        source = (
            'import cart, pricing, report; lines = [(10, 2)]\n'
            'print(pricing.order_total(lines), pricing.calc_tax(20), cart.checkout(lines), report.revenue([lines] * 2))'
        )
        require_equal(run_python(source), '20 4 24 40', 'the totals')


class AddOption(Job):
    name = 'add-option'
    prompt = 'Give count.py an option --lines, with which it prints the number of lines instead of the number of words.'
    may_change = ('count.py',)

    def create(self) -> None:
        write_files(
            {
                'count.py': """
                    import argparse

                    parser = argparse.ArgumentParser(description='Counts the words in a file.')
                    parser.add_argument('file')
                    args = parser.parse_args()

                    with open(args.file) as file:
                        text = file.read()
                    print(len(text.split()))
                """,
                'sample.txt': 'one two three\nfour five\nsix seven\n',
            }
        )

    def solve(self) -> None:
        replace_in('count.py', 'args = ', "parser.add_argument('--lines', action='store_true')\nargs = ")
        replace_in('count.py', 'text.split()', 'text.splitlines() if args.lines else text.split()')

    def botch(self) -> None:
        self.solve()
        replace_in('count.py', 'text.splitlines()', "text.split('\\n')")

    def check(self, original: Path) -> None:
        require_equal(get_output('python3', 'count.py', 'sample.txt'), '7', 'the words')
        require_equal(get_output('python3', 'count.py', '--lines', 'sample.txt'), '3', 'the lines')


class BumpVersion(Job):
    name = 'bump-version'
    prompt = "Raise this package's version from 1.4.0 to 1.5.0, in package.json and src/version.js."
    may_change = ('package.json', 'src/version.js')

    def create(self) -> None:
        manifest = {'name': 'shelf', 'version': '1.4.0', 'type': 'module', 'dependencies': {'tiny-dates': '1.4.0'}}
        write_files(
            {
                'package.json': json.dumps(manifest, indent=2) + '\n',
                'src/version.js': "export const VERSION = '1.4.0';\n",
                'CHANGELOG.md': '# Changes\n\n## 1.4.0\n\n- Books can be sorted.\n',
            }
        )

    def solve(self) -> None:
        for path in self.may_change:
            replace_in(path, '1.4.0', '1.5.0', 1)

    def botch(self) -> None:
        for path in self.may_change:
            replace_in(path, '1.4.0', '1.5.0')

    def check(self, original: Path) -> None:
        wanted = json.loads((original / 'package.json').read_text()) | {'version': '1.5.0'}
        require_equal(json.loads(Path('package.json').read_text()), wanted, 'package.json')
        version = get_output('node', '-e', "import('./src/version.js').then((m) => console.log(m.VERSION))")
        require_equal(version, '1.5.0', 'VERSION')


class ChangeSetting(Job):
    name = 'change-setting'
    prompt = 'In settings.ini, set the timeout of the database to 60. Change nothing else.'
    may_change = ('settings.ini',)

    @staticmethod
    def format_settings(timeout: int) -> bytes:
        lines = ['; Saved on Windows', '[server]', 'port = 8080', 'timeout = 30', '', '[database]', 'name = shop']
        return '\r\n'.join([*lines, f'timeout = {timeout}', '']).encode()

    def create(self) -> None:
        write_files({'settings.ini': self.format_settings(30)})

    def solve(self) -> None:
        replace_in('settings.ini', 'shop\r\ntimeout = 30', 'shop\r\ntimeout = 60')

    def botch(self) -> None:
        replace_in('settings.ini', 'timeout = 30', 'timeout = 60')

    def check(self, original: Path) -> None:
        require(Path('settings.ini').read_bytes() == self.format_settings(60), 'settings.ini is not as asked')


class WriteTests(Job):
    name = 'write-tests'
    prompt = 'Write unittest tests for leap.py in test_leap.py. Cover each of its rules.'
    RULE = 'year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)'
    FAULTY_RULES = ('year % 4 == 0', 'year % 4 == 0 and year % 100 != 0', 'year % 400 == 0', 'year % 100 != 0')

    def create(self) -> None:
        write_files({'leap.py': f'def is_leap_year(year):\n    return {self.RULE}\n'})

    @staticmethod
    def write_tests(years: dict[int, bool]) -> None:
        source = f"""
            import unittest

            from leap import is_leap_year


            class LeapTest(unittest.TestCase):
                def test_years(self):
                    for year, wanted in {years}.items():
                        self.assertEqual(is_leap_year(year), wanted)
        """
        write_files({'test_leap.py': source})

    def solve(self) -> None:
        self.write_tests({2023: False, 2024: True, 1900: False, 2000: True})

    def botch(self) -> None:
        self.write_tests({2023: False, 2024: True})

    def check(self, original: Path) -> None:
        command = ('python3', '-B', '-m', 'unittest', 'test_leap')
        get_output(*command)
        before = read_tree(Path())
        for rule in self.FAULTY_RULES:
            replace_in('leap.py', self.RULE, rule)
            require(run(*command).returncode != 0, f'the tests accept the rule "{rule}"')
            write_files(before)


JOBS = [
    *[FixFailingTest(), ImplementFunction(), RenameFunction(), AddOption()],
    *[BumpVersion(), ChangeSetting(), WriteTests()],
]
