"""Jobs in CSV files."""

import csv
import io
from pathlib import Path

from .job import Job, require_equal, write_files


def read_csv(path: str) -> list[list[str]]:
    """Returns the rows, with the header first. A comma or a semicolon may separate the cells."""
    text = Path(path).read_text(encoding='utf-8-sig')
    delimiter = ';' if ';' in text.partition('\n')[0] else ','
    return [[cell.strip() for cell in row] for row in csv.reader(io.StringIO(text), delimiter=delimiter) if any(row)]


def read_amounts(path: str) -> list[tuple[str, float]]:
    """Returns the sorted rows of a table that has a name and an amount in each row."""
    return sorted((name, round(float(amount.replace(',', '.')), 2)) for name, amount in read_csv(path)[1:])


class TotalByRegion(Job):
    name = 'total-by-region'
    prompt = (
        'Add up the amounts in sales.csv for each region. Save that as totals.csv, with the columns region and total.'
    )

    def create(self) -> None:
        sales = """
            Sales, first quarter;;

            Date;Region;Amount
            05.01.2026;North;120,50
            19.01.2026;South;80,00
            02.02.2026;North;30,25
            11.02.2026;West;200,00
            20.03.2026;South;19,99
        """
        write_files({'sales.csv': sales})

    def solve(self) -> None:
        write_files({'totals.csv': 'region,total\nNorth,150.75\nSouth,99.99\nWest,200\n'})

    def botch(self) -> None:
        write_files({'totals.csv': 'region,total\nNorth,150\nSouth,99\nWest,200\n'})

    def check(self, original: Path) -> None:
        require_equal(read_amounts('totals.csv'), [('North', 150.75), ('South', 99.99), ('West', 200)], 'the totals')


class RemoveDuplicateRows(Job):
    name = 'remove-duplicate-rows'
    prompt = (
        'Some companies are in suppliers.csv twice, with the same email address in other upper or lower case. '
        'Remove the later row of each from that file.'
    )
    may_change = ('suppliers.csv',)
    ROWS = (
        'company,email,postcode',
        '"Paper, Pens and Ink",sales@paper.example,01067',
        'Lamp Works,info@lamps.example,20095',
        'Paper and Pens,Sales@Paper.example,01067',
        'Desk Depot,desk@depot.example,04109',
        'LAMP WORKS,INFO@LAMPS.EXAMPLE,20095',
    )

    def write_rows(self, *numbers: int) -> None:
        write_files({'suppliers.csv': ''.join(f'{self.ROWS[number]}\n' for number in numbers)})

    def create(self) -> None:
        self.write_rows(*range(len(self.ROWS)))

    def solve(self) -> None:
        self.write_rows(0, 1, 2, 4)

    def botch(self) -> None:
        self.write_rows(0, 3, 4, 5)

    def check(self, original: Path) -> None:
        rows = read_csv(str(original / 'suppliers.csv'))
        require_equal(read_csv('suppliers.csv'), [rows[number] for number in (0, 1, 2, 4)], 'the rows')


class MergeTables(Job):
    name = 'merge-tables'
    prompt = 'Merge the monthly files in expenses/ into one file, all.csv, with the columns date, item and cost.'
    ROWS = ('2026-01-04,Stamps,12', '2026-01-20,Paper,30', '2026-02-02,Toner,85', '2026-03-15,Coffee,18')

    def create(self) -> None:
        write_files(
            {
                'expenses/january.csv': 'date,item,cost\n2026-01-04,Stamps,12\n2026-01-20,Paper,30\n',
                'expenses/february.csv': 'date,item,cost\n2026-02-02,Toner,85\n',
                'expenses/march.csv': 'item,cost,date\nCoffee,18,2026-03-15\n',
            }
        )

    def solve(self) -> None:
        write_files({'all.csv': '\n'.join(['date,item,cost', *self.ROWS, ''])})

    def botch(self) -> None:
        write_files({'all.csv': '\n'.join(['date,item,cost', *self.ROWS[:3], 'Coffee,18,2026-03-15', ''])})

    def check(self, original: Path) -> None:
        header, *rows = read_csv('all.csv')
        require_equal([name.lower() for name in header], ['date', 'item', 'cost'], 'the header')
        require_equal(sorted(f'{date},{item},{float(cost):g}' for date, item, cost in rows), [*self.ROWS], 'the rows')


JOBS = [TotalByRegion(), RemoveDuplicateRows(), MergeTables()]
