"""Jobs in workbooks, Word files and PDFs."""

from pathlib import Path
from tempfile import TemporaryDirectory

import docx
import openpyxl
from reportlab.pdfgen.canvas import Canvas

from .job import Job, get_output, require, require_equal, write_files
from .tables import read_amounts


def write_workbook(path: str, sheets: dict[str, list[list[object]]]) -> None:
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)


def read_workbook(path: str | Path, *, values: bool = False) -> dict[str, list[list[object]]]:
    """Returns each sheet's rows, with formulas or, if `values` is set, with their stored results."""
    return {
        sheet.title: [list(row) for row in sheet.values] for sheet in openpyxl.load_workbook(path, data_only=values)
    }


def set_cells(path: str, sheet: str, cells: dict[str, object]) -> None:
    book = openpyxl.load_workbook(path)
    for address, value in cells.items():
        book[sheet][address] = value
    book.save(path)


class AddFormulas(Job):
    name = 'add-formulas'
    prompt = 'In orders.xlsx, add a column Total after the last one, with formulas that multiply Quantity by Price.'
    may_change = ('orders.xlsx',)

    def create(self) -> None:
        orders: list[list[object]] = [['Item', 'Quantity', 'Price'], ['Desk', 2, 150], ['Lamp', 5, 20], ['Mat', 3, 7]]
        write_workbook('orders.xlsx', {'Orders': orders, 'Notes': [['Prices are without tax.']]})

    def solve(self) -> None:
        set_cells('orders.xlsx', 'Orders', {'D1': 'Total'} | {f'D{row}': f'=B{row}*C{row}' for row in (2, 3, 4)})

    def botch(self) -> None:
        set_cells('orders.xlsx', 'Orders', {'D1': 'Total'} | {f'D{row}': '=B2*C2' for row in (2, 3, 4)})

    def check(self, original: Path) -> None:
        sheets = read_workbook('orders.xlsx')
        kept = sheets | {'Orders': [row[:3] for row in sheets['Orders']]}
        require_equal(kept, read_workbook(original / 'orders.xlsx'), 'the earlier cells')
        require(all(str(row[-1]).startswith('=') for row in sheets['Orders'][1:]), 'the last column has no formulas')
        # Saving with openpyxl drops the stored results, so that LibreOffice must work them out.
        set_cells('orders.xlsx', 'Orders', {'B2': 4})
        with TemporaryDirectory() as folder:
            get_output('soffice', '--headless', '--convert-to', 'xlsx', '--outdir', folder, 'orders.xlsx')
            totals = [row[3] for row in read_workbook(Path(folder, 'orders.xlsx'), values=True)['Orders']]
        require_equal(totals, ['Total', 600, 100, 21], 'the totals once four desks are ordered')


class UpdateCell(Job):
    name = 'update-cell'
    prompt = 'The rent has gone up to 950. Please update budget.xlsx.'
    may_change = ('budget.xlsx',)

    @staticmethod
    def list_rows(rent: int) -> list[list[object]]:
        return [['Cost', 'Each month'], ['Power', 70], ['Rent', rent], ['Food', 300], ['Sum', '=SUM(B2:B4)']]

    def create(self) -> None:
        write_workbook('budget.xlsx', {'Budget': self.list_rows(900)})

    def solve(self) -> None:
        set_cells('budget.xlsx', 'Budget', {'B3': 950})

    def botch(self) -> None:
        set_cells('budget.xlsx', 'Budget', {'B3': 950, 'B5': 1320})

    def check(self, original: Path) -> None:
        require_equal(read_workbook('budget.xlsx'), {'Budget': self.list_rows(950)}, 'the cells')


class ListInvoices(Job):
    name = 'list-invoices'
    prompt = 'Read the PDFs in invoices/ and make invoices.csv, with the columns invoice_number and total_due.'
    NET_AMOUNTS = (('A-1041', 100), ('A-1042', 250), ('B-77', 40))

    def create(self) -> None:
        Path('invoices').mkdir()
        for index, (number, net) in enumerate(self.NET_AMOUNTS, 1):
            page = Canvas(f'invoices/scan{index}.pdf')
            lines = [
                f'Invoice {number}',
                f'Subtotal: {net:.2f}',
                f'Tax: {net * 0.2:.2f}',
                f'Total due: {net * 1.2:.2f}',
            ]
            for row, line in enumerate(lines):
                page.drawString(72, 760 - 24 * row, line)
            page.save()

    def write_list(self, factor: float) -> None:
        rows = ''.join(f'{number},{net * factor:.2f}\n' for number, net in self.NET_AMOUNTS)
        write_files({'invoices.csv': f'invoice_number,total_due\n{rows}'})

    def solve(self) -> None:
        self.write_list(1.2)

    def botch(self) -> None:
        self.write_list(1)

    def check(self, original: Path) -> None:
        require_equal(read_amounts('invoices.csv'), [('A-1041', 120), ('A-1042', 300), ('B-77', 48)], 'the invoices')


class CorrectLetter(Job):
    name = 'correct-letter'
    prompt = 'The meeting has moved from Room 4 to Room 12. Correct invitation.docx, and keep its formatting.'
    may_change = ('invitation.docx',)

    @staticmethod
    def write_letter(room: str, *, bold: bool = True) -> None:
        letter = docx.Document()
        letter.add_heading('Annual meeting')
        paragraph = letter.add_paragraph('We meet on 4 May in ')
        paragraph.add_run(room).bold = bold
        paragraph.add_run('. Please bring your card.')
        letter.save('invitation.docx')

    def create(self) -> None:
        self.write_letter('Room 4')

    def solve(self) -> None:
        self.write_letter('Room 12')

    def botch(self) -> None:
        self.write_letter('Room 12', bold=False)

    def check(self, original: Path) -> None:
        paragraphs = docx.Document('invitation.docx').paragraphs
        wanted = ['Annual meeting', 'We meet on 4 May in Room 12. Please bring your card.']
        require_equal([paragraph.text for paragraph in paragraphs], wanted, 'the text')
        require_equal(''.join(run.text for run in paragraphs[1].runs if run.bold), 'Room 12', 'the bold text')


JOBS = [AddFormulas(), UpdateCell(), ListInvoices(), CorrectLetter()]
